"""What every adapter does: prune a request, learn from the provider's answer, and run the model's tools."""

import logging
import os
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, Protocol, TypeVar

from turnfold.asynchronous import AsyncClient, Bridge, blocking_side
from turnfold.cancellation import Cancellation
from turnfold.client import Client
from turnfold.options import LadderOptions, check_names
from turnfold.results import TurnView, View
from turnfold.session import Session
from turnfold_protocol.compact import Refusal
from turnfold_protocol.errors import TurnfoldError
from turnfold_protocol.kernel import CallToolResult, KernelSettings, ToolName

logger = logging.getLogger("turnfold")

Result = TypeVar("Result")

_TIMEOUT_SECONDS = 120
_MAX_RETRIES = 3
_ASSUMED_WINDOW = 1_000_000  # the server lowers it to the real one at the first overflow
_KEPT_CONVERSATIONS = 64  # an older one sends its whole history again, and gets the same view
_RECOVERY_TOOLS: tuple[ToolName, ...] = ("recall", "search_context")
_WORTH_TELLING = ("unknown-field", "does-not-fit", "pin-unmatched")


class AdapterOptions(LadderOptions, total=False):
    """A keyword of `Session.process` wins over what the adapter learns from its framework."""

    context_limit: int
    cache_minutes: (
        float  # how long the provider's prompt cache lasts when idle; a longer pause may bring pruning forward
    )
    client: Client | AsyncClient  # by default, one client for the whole process
    kernel: bool | KernelSettings  # lets the model compress its own context
    on_view: Callable[[View | TurnView], object]  # gets each view that the model is about to be sent
    on_warning: Callable[[str], object]  # gets each problem once; by default, the logger `turnfold`


class Translation(Protocol):
    """A framework's history, in a format that the server reads."""

    messages: list[Any]

    def restore(self, view: list[Any]) -> list[Any]:
        """The framework's own messages for a view of `messages`."""


class Request(NamedTuple):
    """What an adapter knows of the request that its framework is about to make."""

    key: str
    history: Sequence[Any]
    model: str | None
    system: object
    tools: object
    context_limit: int | None = None
    reserve_tokens: int | None = None
    protected_tools: Sequence[str] = ()
    held_by: str | None = None  # the setting with which OpenAI holds the history, so that it cannot be pruned


class Attempt(NamedTuple):
    """One try at a request. With no view, the messages are the whole history."""

    request: Request
    messages: list[Any]
    view: View | TurnView | None = None
    retries: int = 0


class ToolDefinition(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]


@dataclass
class _Conversation:
    session: Session
    usage: tuple[str, int] | None = None  # a view's revision, and its size as the provider counted it
    asked_at: float | None = None


class Pruner:
    """Serves any number of conversations. When the server fails, the user is told once and the agent goes on.

    Its methods block, so a coroutine calls them through `in_thread`.
    """

    def __init__(
        self,
        format: str,
        translate: Callable[[Sequence[Any]], Translation],
        options: AdapterOptions,
        overflow_errors: tuple[type[Exception], ...] = (),
    ) -> None:
        check_names(options, AdapterOptions)
        self._format, self._translate, self._overflow_errors = format, translate, overflow_errors
        self._settings: dict[str, Any] = dict(options)
        client, kernel = self._settings.pop("client", None), self._settings.pop("kernel", False)
        self._client: Client | None
        self._client, self._bridge = blocking_side(client) if isinstance(client, AsyncClient) else (client, Bridge())
        self._kernel = KernelSettings() if kernel is True else kernel or None
        self._cache_minutes = self._settings.pop("cache_minutes", None)
        self._on_view = self._settings.pop("on_view", None)
        self._on_warning = self._settings.pop("on_warning", None) or logger.warning
        self._told: set[object] = set()
        self._conversations = lru_cache(_KEPT_CONVERSATIONS)(self._open)
        self.tools: list[ToolDefinition] = []  # empty if no server could be had
        self.instructions = ""  # the section of the system prompt about those tools
        with self._going_on():
            self._fetch_tools()

    def call(self, request: Request, send: Callable[[list[Any]], Result], size: Callable[[Result], int]) -> Result:
        """Sends a view, and a smaller one after an overflow. `size` reads the prompt's size from the answer."""
        attempt = self.prepare(request)
        while True:
            try:
                answer = send(attempt.messages)
            except Exception as error:
                if not (retry := self.recover(attempt, error)):
                    raise
                attempt = retry
            else:
                self.report(attempt, size(answer))
                return answer

    async def acall(
        self, request: Request, send: Callable[[list[Any]], Awaitable[Result]], size: Callable[[Result], int]
    ) -> Result:
        attempt = await self.in_thread(self.prepare, request)
        while True:
            try:
                answer = await send(attempt.messages)
            except Exception as error:
                if not (retry := await self.in_thread(self.recover, attempt, error)):
                    raise
                attempt = retry
            else:
                self.report(attempt, size(answer))
                return answer

    async def in_thread(self, method: Callable[..., Result], *arguments: object) -> Result:
        return await self._bridge.run(partial(method, *arguments))

    def prepare(self, request: Request) -> Attempt:
        if setting := request.held_by:
            self._warn(setting, f"Turnfold is not pruning this conversation. With `{setting}`, OpenAI holds it.")
            return Attempt(request, list(request.history))
        conversation, feedback = self._conversation(request.key), dict[str, Any]()
        if usage := conversation.usage:
            feedback["reported_for"], feedback["provider_reported_tokens"] = usage
            conversation.usage = None
        if self._cache_minutes is not None and conversation.asked_at is not None:
            feedback["cache_expired"] = time.time() - conversation.asked_at > 60 * self._cache_minutes
        conversation.asked_at = time.time()
        return self._announced(self._attempt(request, feedback))

    def recover(self, refused: Attempt, error: Exception) -> Attempt | None:
        """The next attempt, if the error was an overflow and the view could be made smaller."""
        if refused.view is None or refused.retries == _MAX_RETRIES:
            return None
        feedback = {"overflow_error": self._refusal(error), "reported_for": refused.view.revision}
        attempt = self._attempt(refused.request, feedback)
        if attempt.view is None or not attempt.view.retry:
            return None
        return self._announced(attempt._replace(retries=refused.retries + 1))

    def report(self, attempt: Attempt, prompt_tokens: int) -> None:
        """Keeps the provider's count for the next request. It does not block.

        Give zero for a reply in which the provider ran its own tools: its count then includes what they returned.
        """
        if attempt.view and prompt_tokens:
            self._conversation(attempt.request.key).usage = attempt.view.revision, prompt_tokens

    def run_tool(self, key: str, name: str, arguments: object, call_id: str | None) -> CallToolResult:
        with self._going_on():
            return self._conversation(key).session.call_tool(name, arguments, tool_call_id=call_id)
        return CallToolResult(text=f"{name} is not available now. Go on without it.", is_error=True, warnings=[])

    def _warn(self, kind: object, message: str) -> None:
        if kind not in self._told:
            self._told.add(kind)
            self._on_warning(message)

    def _fetch_tools(self) -> None:
        session = self._current_client().session("tools", format="pi", context_limit=0)  # pi's shape is the plainest
        offered = session.tools(texts=self._kernel.texts) if self._kernel else session.tools(_RECOVERY_TOOLS)
        self.tools = [ToolDefinition(tool["name"], tool["description"], tool["parameters"]) for tool in offered.tools]
        self.instructions = offered.system_prompt

    def _attempt(self, request: Request, feedback: dict[str, Any]) -> Attempt:
        with self._going_on():
            session, translation = self._conversation(request.key).session, self._translate(request.history)
            options = self._options(request) | feedback
            view: View | TurnView
            if self._kernel and self.tools:  # a model that was never given `compress` must not be nudged to call it
                view = session.process_turn(translation.messages, kernel=self._kernel, **options)
            else:
                view = session.process(translation.messages, **options)
            return Attempt(request, translation.restore(view.messages), view)
        return Attempt(request, list(request.history))

    def _options(self, request: Request) -> dict[str, Any]:
        context_limit = self._settings.get("context_limit") or request.context_limit
        if not context_limit:
            problem = f"Turnfold does not know the window of {request.model}, so it waits for an overflow."
            self._warn("context_limit", f"{problem} Give `context_limit`.")
            context_limit = _ASSUMED_WINDOW
        known = {
            "model": request.model,
            "system": request.system,
            "tools": request.tools,
            "context_limit": context_limit,
            # Catalogues often give a model's whole window as its longest reply.
            "reserve_tokens": min(request.reserve_tokens or 0, context_limit // 2),
            "bypass_summaries": True,
        }
        protected = [*(self._settings.get("protected_tools") or ()), *request.protected_tools]
        return known | self._settings | {"protected_tools": protected or None}

    def _announced(self, attempt: Attempt) -> Attempt:
        if view := attempt.view:
            for notice in view.warnings:
                if notice.code in _WORTH_TELLING:
                    self._warn(notice.code, f"Turnfold: {notice.message}")
            if self._on_view:
                self._on_view(view)
        return attempt

    def _refusal(self, error: BaseException) -> Refusal:
        while isinstance(error, BaseExceptionGroup):  # a chain of fallback models has failed
            error = error.exceptions[0]
        status = getattr(error, "status_code", None)
        return Refusal(
            message=str(error),
            status=status if isinstance(status, int) else None,
            is_overflow=isinstance(error, self._overflow_errors),
        )

    def _current_client(self) -> Client:
        return self._client or _shared_client(os.getpid())

    def _conversation(self, key: str) -> _Conversation:
        return self._conversations(self._current_client(), key)

    def _open(self, client: Client, key: str) -> _Conversation:
        return _Conversation(client.session(key, format=self._format, context_limit=0))  # each call gives the window

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        """Turns a failure into a warning, unless the caller has cancelled."""
        try:
            yield
        except Exception as error:
            if Cancellation.current().cancelled:
                raise
            kind = (type(error), error.code if isinstance(error, TurnfoldError) else None)
            self._warn(kind, f"Turnfold is not pruning this conversation. {error}")


@cache
def _shared_client(_process_id: int) -> Client:
    """A forked worker gets a client of its own."""
    return Client(timeout=_TIMEOUT_SECONDS)
