"""Sends one conversation's requests. Each carries only what changed, unless the server has lost the history."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakSet

from msgspec.structs import asdict, replace

from turnfold.callbacks import ProgressRouter
from turnfold.mirror import Sent, Shown, delta_of
from turnfold.results import View
from turnfold.supervisor import Supervisor
from turnfold_protocol.compact import Base, ProcessResult, ReplayResult, ViewResult
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.methods import Method

_SAID_ONCE = ("usage", "provider_reported_tokens", "reported_for", "overflow_error", "force", "cache_expired", "state")


class _Held(NamedTuple):
    """The last history that was processed. It is replaced whole, so calls may overlap and fail."""

    result: ProcessResult  # with no messages
    sent: Sent
    shown: Shown
    method: Method
    options: Mapping[str, Any]


class Exchange:
    def __init__(
        self, supervisor: Supervisor, progress: ProgressRouter, siblings: "Exchanges", settings: dict[str, Any]
    ) -> None:
        self._supervisor, self._progress = supervisor, progress
        self.settings = self._defaults = settings
        self._held: _Held | None = None
        self.siblings = siblings
        siblings.add(self)

    def forget(self) -> None:
        """Drops the history, and what `configure` set, as the server does when the conversation is deleted."""
        self._held = None
        self.settings = self._defaults

    def request(self, method: Method, **fields: Any) -> Any:
        """The params are the session's settings that the method takes, and these fields over them."""
        settings = {name: value for name, value in self.settings.items() if name in method.params.__struct_fields__}
        params = method.params(**settings | fields)
        if method.result is None:
            return self._supervisor.connection().notify(method.name, params)
        return self._supervisor.request(method.name, params, method.result)

    def on_last_history(self, method: Method, **fields: Any) -> Any:
        """Call a method that needs the last history, and send that history again if the server has lost it."""
        try:
            return self.request(method, **fields)
        except TurnfoldError as error:
            if error.code != ErrorCode.HISTORY_NOT_HELD or (held := self._held) is None:
                raise
            if fields.get("revision") not in (None, held.result.revision):
                raise  # Another server gave that view, and this history would pass for a rewind.
        lasting = {name: value for name, value in held.options.items() if name not in _SAID_ONCE}
        self.request(held.method, messages=held.sent.since(0), **lasting)
        return self.request(method, **fields)

    def send(self, method: Method, history: Sequence[Any], options: Mapping[str, Any]) -> dict[str, Any]:
        """Send the history's changes. Returns the result's fields, with the full view rebuilt from any delta."""
        _check_history(history)
        held, options = self._held, dict(options)
        append_only = options.pop("append_only", self.settings.get("append_only", False))
        listener = options.pop("on_progress", None)

        keep = held.sent.shared_with(history, append_only=append_only) if held else 0
        sent = (held.sent if held else Sent([], 0)).followed_by(keep, history)
        base = Base(revision=held.result.revision, keep=keep) if held and keep else None
        with self._progress.token_for(listener) as token:
            result = self._send_changes(method, sent, base, work_done_token=token, **options)
        if not isinstance(result, ViewResult):
            return asdict(result)

        shown = (held.shown if held else Shown([], [])).after(delta_of(result))
        if isinstance(result, ProcessResult) and not options.get("ephemeral"):
            self._held = _Held(
                replace(result, messages=None, origins=None, delta=None, snapshot=None), sent, shown, method, options
            )
        return asdict(result) | {"messages": shown.messages(history), "origins": shown.origins.copy(), "delta": None}

    def last_view(self, history: Sequence[Any]) -> View | None:
        _check_history(history)
        if (held := self._held) is None:
            return None
        unchanged = held.sent.shared_with(history, append_only=False)
        if (shown := held.shown.extended(held.sent.length, unchanged, len(history))) is None:
            return None
        last = held.result
        return View(
            outcome="replayed",
            messages=shown.messages(history),
            origins=shown.origins,
            revision=last.revision,
            tokens=last.tokens,
            fits=last.fits,
            needs_native_compaction=last.needs_native_compaction,
            warnings=[],
        )

    def send_whole(self, method: Method, history: Sequence[Any], options: Mapping[str, Any]) -> dict[str, Any]:
        """Send the whole history, for `compact/replay`, which takes no base."""
        _check_history(history)
        result: ReplayResult = self.request(method, messages=list(history), **options)
        messages = None if result.messages is None else Shown([], []).after(delta_of(result)).messages(history)
        return asdict(result) | {"messages": messages}

    def _send_changes(self, method: Method, sent: Sent, base: Base | None, **fields: Any) -> Any:
        if base:
            try:
                return self.request(method, messages=sent.since(base.keep), base=base, **fields)
            except TurnfoldError as error:
                if error.code != ErrorCode.HISTORY_NOT_HELD:
                    raise
        return self.request(method, messages=sent.since(0), **fields)


class Exchanges:
    """Those of one client, so that it keeps no copy of a conversation that has been deleted."""

    def __init__(self) -> None:
        self._live: WeakSet[Exchange] = WeakSet()
        self._lock = threading.Lock()

    def add(self, exchange: Exchange) -> None:
        with self._lock:
            self._live.add(exchange)

    def forget(self, is_deleted: Callable[[str], bool]) -> None:
        with self._lock:
            for exchange in self._live:
                if is_deleted(exchange.settings["session_key"]):
                    exchange.forget()


def _check_history(history: object) -> None:
    if not isinstance(history, list | tuple):
        raise TypeError(f"The history must be a list of messages, not {type(history).__name__}")
