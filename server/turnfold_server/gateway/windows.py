"""Decides the window that each request is pruned to: the least of what the user, the server and its counts say."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import httpx

from turnfold_server.gateway.local_servers import ASKERS, Asker, Loaded, Upstream
from turnfold_server.gateway.report import Report

StatedLimit = Callable[[str | None], int | None]  # by model

_QUIET_SECONDS = 600  # An upstream that was none of the known servers is left alone for this long.
_LEAST_WINDOW = 1800


class Window(NamedTuple):
    tokens: int
    loaded: Loaded | None = None  # None unless the upstream is one of the known servers.


@dataclass
class _Counts:
    """Watches for a server that drops what does not fit and answers 200.

    Its counts stay just under its window while the requests grow. Counts that are merely lower than Turnfold's go on
    rising, and counts that leave out cached tokens fall far below the greatest.
    """

    greatest: int = 0
    last: int = 0
    level: int = 0  # The first count of this run of short ones, and the size of its request.
    sent_at_level: int = 0
    stalls: int = 0  # How many counts in the run were no higher than the one before.

    def shows_cutting(self, sent: int, counted: int) -> bool:
        self.greatest = max(self.greatest, counted)
        if sent <= 1.5 * counted:
            return False
        if not self.level or counted > 1.1 * self.level or counted < 0.7 * self.greatest:
            self.level, self.sent_at_level, self.stalls = self.greatest, sent, 0
        elif counted <= self.last:
            self.stalls += 1
        self.last = counted
        return self.stalls >= 3 and sent >= 1.3 * self.sent_at_level and self.greatest >= _LEAST_WINDOW


class Windows:
    def __init__(self, http: httpx.AsyncClient, upstream: httpx.URL, stated: StatedLimit, report: Report) -> None:
        self._http, self._upstream, self._stated, self._report = http, upstream, stated, report
        self._asker: Asker | None = None
        self._quiet_until = 0.0
        self._loaded: dict[str | None, Loaded] = {}
        self._counts: dict[str | None, _Counts] = {}
        self._cuts_at: dict[str | None, int] = {}

    async def is_mute(self) -> bool:
        """True if the upstream answers, needs no key, and is none of the servers that tell their window."""
        upstream = Upstream(self._http, self._upstream, {})
        return await self._ask(upstream, None) is None and not _could_not_tell(upstream)

    async def of(self, model: str | None, headers: Mapping[str, str]) -> Window | None:
        """A known server is asked each time, since it may have been restarted with another model under the same id."""
        stated = self._stated(model)
        # A hosted provider is asked nothing while the user's limit serves.
        is_worth_asking = self._upstream.scheme == "http" or stated is None or model in self._cuts_at
        if self._asker or (is_worth_asking and time.monotonic() >= self._quiet_until):
            upstream = Upstream(self._http, self._upstream, headers)
            if found := await self._ask(upstream, model):
                self._note(model, found, stated)
            elif not (upstream.is_down or (self._asker and _could_not_tell(upstream))):
                self._asker, self._loaded = None, {}
                if stated or self._upstream.scheme != "http":
                    self._quiet_until = time.monotonic() + _QUIET_SECONDS
        loaded = self._loaded.get(model)
        # Behind TLS it is likely a hosted provider, whose counts may have other reasons to stall.
        cuts_at = self._cuts_at.get(model) if self._upstream.scheme == "http" else None
        tokens = min(filter(None, [stated, (loaded and loaded.window) or cuts_at]), default=None)
        return Window(tokens, loaded) if tokens else None

    def observe(self, model: str | None, sent: int, counted: int) -> None:
        """Takes a request's size by Turnfold's count, and by the server's."""
        if model in self._cuts_at or (model in self._loaded and self._loaded[model].window):
            return
        if (counts := self._counts.setdefault(model, _Counts())).shows_cutting(sent, counted):
            self._cuts_at[model], self._quiet_until = counts.greatest, 0
            is_lowered = self._upstream.scheme == "http"
            self._report.say(
                f"The upstream seems to drop messages silently: it counted {counted:,} tokens of about {sent:,}, and "
                f"never more than {counts.greatest:,}. {'That is now the limit. ' if is_lowered else ''}"
                "Enlarge its window, or give it as --limit."
            )

    async def _ask(self, upstream: Upstream, model: str | None) -> Loaded | None:
        for asker in sorted(ASKERS, key=lambda asker: asker is not self._asker):
            if found := await asker(upstream, model, self._loaded.get(model)):
                self._asker = asker
                return found
            if upstream.is_down or upstream.is_slow:
                break
        return None

    def _note(self, model: str | None, found: Loaded, stated: int | None) -> None:
        last = self._loaded.get(model)
        if found.window is None and last:  # It will most likely be loaded as it was before.
            return
        self._loaded[model] = found
        if found.window and found != last:
            lowered = f", so the limit of {stated:,} is lowered to that" if stated and stated > found.window else ""
            self._report.say(f"{found.server} runs {found.model} with a window of {found.window:,} tokens{lowered}")


def _could_not_tell(upstream: Upstream) -> bool:
    return upstream.is_down or upstream.is_slow or upstream.wants_key
