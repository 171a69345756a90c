"""Finds a request's conversation, and asks Turnfold for its view."""

import operator
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from typing import Any, NamedTuple

import anyio
from msgspec.structs import replace

from turnfold import AsyncClient, AsyncSession, Preview, Reasoning, TurnfoldError, View
from turnfold_server.gateway.conversations import Conversations
from turnfold_server.gateway.histories import (
    DIGEST_BYTES,
    continues,
    digests_of,
    shared_messages,
    without_cache_markers,
)
from turnfold_server.gateway.replies import Feedback
from turnfold_server.gateway.report import Report
from turnfold_server.gateway.requests import ModelRequest
from turnfold_server.gateway.windows import Window, Windows

_MOST_HELD = 64
_MOST_HELD_BYTES = 256 * 2**20


class Settings(NamedTuple):
    reserve_tokens: int  # for a request that sets no limit on its reply
    deadline_seconds: float
    pruning: dict[str, Any]  # fields of `compact/process`
    way_back: Callable[[str, str | None], str]  # the note for a key and its transcript, after the host's own summary
    cache_minutes: float | None = None  # how long the provider's cache lasts when idle


@dataclass
class Call:
    """One request on its way to the provider."""

    request: ModelRequest
    digests: bytes
    session: AsyncSession
    window: Window
    project: str | None
    view: View | Preview | None = None  # None if Turnfold failed.
    feedback: Feedback = field(default_factory=Feedback)
    made_at: float = field(default_factory=time.time)


class Outgoing(NamedTuple):
    call: Call
    body: bytes | None  # None if the request goes out as it came.


class Pruner:
    def __init__(
        self, client: AsyncClient, known: Conversations, windows: Windows, settings: Settings, report: Report
    ) -> None:
        self._client, self._known, self._windows = client, known, windows
        self._settings, self._report = settings, report
        self._last_turns: dict[str, Call] = {}  # Each has a view. The least recently used comes first.

    async def prune(self, request: ModelRequest, headers: Mapping[str, str]) -> Outgoing | None:
        """None for a request that is none of Turnfold's business."""
        if (window := await self._windows.of(request.model, headers)) is None:
            self._report.passed(f"the upstream did not tell the window of {request.model}. If this lasts, give --limit")
            return None
        digests = self._digests(request)
        if request.purpose is None:
            # In the same session, a classifier or a web search has neither the agent's tools nor its messages.
            earlier = self._known.named(request.caller.key or "")
            is_side = earlier is not None and not request.offers_own_tools and not shared_messages(digests, earlier)
            request = request._replace(purpose="side" if is_side else "turn")
        key, earlier, fork_of, way_back = self._known.find(request, digests, is_turn=request.purpose == "turn")
        # A side request that carries the whole conversation, as for the host's own summary, would not fit unpruned.
        if request.purpose == "side" and not (earlier and continues(digests, earlier)):
            return None

        last = self._last_turns.get(key)
        if last and last.request.api != request.api:
            last = None
        if request.purpose == "turn" and last and last.view and last.feedback.prompt_tokens:
            self._windows.observe(last.request.model, last.view.tokens.after, last.feedback.prompt_tokens)
        session = (
            last.session if last else self._client.session(key, format=request.api.format, context_limit=window.tokens)
        )
        # A local server may cut a request in silence, so its counts must be seen. llama.cpp gives them unasked.
        adds_usage = request.streams_no_usage and window.loaded is not None and window.loaded.server != "llama.cpp"
        request = request._replace(adds_usage=adds_usage, way_back=way_back)
        call = Call(request, digests, session, window, last.project if last else request.project)
        await self._ask(call, last, fork_of)
        if request.caller.compaction:
            await self._before_summary(call)
        if call.view is None:
            view = _last_view_extended(last, call) if last else None
            self._report.fell_back(key, has_view=view is not None)
            return Outgoing(call, request.body(view))
        if request.purpose == "turn":
            self._report.served(key, call.view)
        return _with_view(call, call.view)

    async def prune_again(self, refused: Call) -> Outgoing | None:
        """A smaller view, or None if the provider's error was no overflow or nothing more can be removed."""
        if not isinstance(refused.view, View):
            return None
        call = Call(refused.request, refused.digests, refused.session, refused.window, refused.project)
        await self._ask(call, refused)
        if call.view is None or not call.view.retry:
            return None
        self._report.retried()
        return _with_view(call, call.view)

    async def _ask(self, call: Call, previous: Call | None, fork_of: str | None = None) -> None:
        """Sets `call.view`, unless Turnfold fails. What the provider said of `previous` is passed on."""
        request, session, seconds = call.request, call.session, self._settings.deadline_seconds
        params: dict[str, Any] = self._params(call, previous) | {"fork_of": fork_of}
        call.feedback.takes_last_usage = call.window.loaded is not None and call.window.loaded.server == "Ollama"
        try:
            with anyio.fail_after(seconds):
                if request.purpose == "count":
                    call.view = await session.plan(request.messages, **params)
                else:
                    call.view = await session.process(request.messages, ephemeral=request.purpose == "side", **params)
        except TimeoutError:
            self._report.warn(session.key, f"No view came in {seconds:g} seconds, so the call was cancelled.")
        except TurnfoldError as error:
            self._report.warn(session.key, error.message)
        except Exception as error:  # Whatever went wrong, the user's request must still go out.
            self._report.warn(session.key, f"The call failed with {type(error).__name__}.")
        else:
            if request.purpose == "turn":
                self._report.viewed(session.key, call.view)
                self._hold(call)

    async def _before_summary(self, call: Call) -> None:
        """The host is about to replace its history with a summary. Stores all of it, and keeps the way back."""
        request, session = call.request, call.session
        if request.caller.compaction == "automatic" and call.view and call.view.fits:
            self._report.summarised_early(session.key, call.view.tokens.after, call.window.tokens)
        try:
            with anyio.fail_after(self._settings.deadline_seconds):
                await session.handover(request.messages, **self._params(call, None))
                status = await session.status()
            if status.archived_items:
                self._known.set_way_back(session.key, self._settings.way_back(session.key, status.transcript_path))
        except Exception as error:  # The summary must still be asked for.
            self._report.warn(session.key, f"The history could not be stored for its summary: {type(error).__name__}.")

    def _params(self, call: Call, previous: Call | None) -> dict[str, Any]:
        settings, request, (limit, loaded) = self._settings, call.request, call.window
        attachments = settings.pruning["attachments"]
        # Some programs always ask for the model's longest reply, which may be most of a smaller window.
        reserve = min(request.reply_tokens or 0, limit // 2)
        params = settings.pruning | {
            "force": settings.pruning["force"] and previous is None,  # Planning each time would defeat the cache.
            "attachments": replace(attachments, max_bytes=attachments.max_bytes or request.api.max_bytes),
            "reserve_tokens": max(reserve, settings.reserve_tokens if settings.reserve_tokens < limit else limit // 2),
            "context_limit": limit,
            "model": loaded.model if loaded else request.model,
            "host_name": request.caller.host,
            "project": call.project,
            "system": request.whole_system,
            "pins": _without_preamble(settings.pruning["pins"], len(request.preamble)),
            "tools": request.tools,
            "reasoning": Reasoning(required=True) if request.requires_reasoning else None,
        }
        if previous and settings.cache_minutes is not None:
            params["cache_expired"] = time.time() - previous.made_at > 60 * settings.cache_minutes
        if previous and isinstance(previous.view, View):
            usage, refusal = previous.feedback.usage, previous.feedback.refusal
            params |= {"reported_for": previous.view.revision, "usage": usage, "overflow_error": refusal}
        return params

    def _digests(self, request: ModelRequest) -> bytes:
        """Messages that an earlier turn had, byte for byte, are not read again."""
        turns = (turn for turn in self._last_turns.values() if turn.request.api == request.api)
        found = ((_same_at_start(turn.request.messages, request.messages), turn.digests) for turn in turns)
        same, digests = max(found, default=(0, b""))
        return digests[: same * DIGEST_BYTES] + digests_of(request.api.format, request.messages[same:])

    def _hold(self, turn: Call) -> None:
        turns = self._last_turns
        turns.pop(turn.session.key, None)
        while len(turns) >= _MOST_HELD or sum(len(each.request.document) for each in turns.values()) > _MOST_HELD_BYTES:
            del turns[next(iter(turns))]
        turns[turn.session.key] = turn


def _without_preamble(pins: Sequence[int | str], length: int) -> tuple[int | str, ...]:
    """The user counts messages from the start of the request."""
    return tuple(pin if isinstance(pin, str) else pin - length for pin in pins if isinstance(pin, str) or pin >= length)


def _with_view(call: Call, view: View | Preview) -> Outgoing:
    is_history = view.origins == list(range(len(call.request.messages)))
    return Outgoing(call, call.request.body(None if is_history else view.messages))


def _last_view_extended(last: Call, call: Call) -> list[Any] | None:
    """The last view with the new messages. None if nothing was pruned, or if the history no longer continues it."""
    assert last.view is not None
    shown, covered = list(zip(last.view.messages, last.view.origins, strict=True)), len(last.request.messages)
    while shown and shown[-1][1] == covered - 1:
        shown.pop()
        covered -= 1
    # A note may tell of any message that the history had, so only the last, and only if it passed whole, may differ.
    if not covered or shared_messages(last.digests, call.digests) < max(covered, len(last.request.messages) - 1):
        return None
    # The host has moved its cache markers, and the provider would refuse the old ones on top of the new.
    history = call.request.messages
    start = [without_cache_markers(message) if origin is None else history[origin] for message, origin in shown]
    return start + history[covered:]


def _same_at_start(first: Sequence[object], second: Sequence[object]) -> int:
    differences = compress(count(), map(operator.ne, first, second))
    return next(differences, min(len(first), len(second)))
