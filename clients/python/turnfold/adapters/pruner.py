"""What every adapter does: prune a request, learn from the provider's answer, and run the model's tools."""

import logging
import os
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, Protocol, TypeVar, get_args

from turnfold import telemetry
from turnfold.asynchronous import AsyncClient, Bridge, blocking_side
from turnfold.cancellation import Cancellation
from turnfold.client import Client
from turnfold.errors import ServerUnavailableError
from turnfold.options import LadderOptions, check_names
from turnfold.results import TurnView, View
from turnfold.session import Session
from turnfold.telemetry import Unpruned, UnprunedReason
from turnfold_protocol.compact import Refusal
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.kernel import CallToolResult, KernelSettings, ToolName
from turnfold_protocol.settings import Recovery

logger = logging.getLogger("turnfold")

Result = TypeVar("Result")

_TIMEOUT_SECONDS = 120
_MAX_RETRIES = 3
_ASSUMED_WINDOW = 1_000_000  # the server lowers it to the real one at the first overflow
_KEPT_CONVERSATIONS = 64  # an older one sends its whole history again, and gets the same view
_RECOVERY_TOOLS: tuple[ToolName, ...] = ("recall", "search_context")
_NO_PATHS = Recovery(files=False)  # a framework's model has no tool that reads the server's files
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
    on_unpruned: Callable[[Unpruned], object]  # gets each request for which there was no view
    on_warning: Callable[[str], object]  # gets each problem once; by default, the logger `turnfold`


class Translation(Protocol):
    """A framework's history, in a format that the server reads."""

    messages: list[Any]

    def restore(self, view: list[Any]) -> list[Any]:
        """The framework's own messages for a view of `messages`."""


class Framework(NamedTuple):
    name: str  # as `turnfold stats` shows it
    format: str
    translate: Callable[[Sequence[Any]], Translation]
    overflow_errors: tuple[type[Exception], ...] = ()
    summary_advice: str = ""  # how to turn off its own summaries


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
    summary: str | None = None  # tells the framework's newest summary in the history from any other


class Attempt(NamedTuple):
    """One try at a request. With no view, the messages are the last one extended, or the whole history."""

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
    summary: str | None = None
    was_small: bool = False  # its last view was under the trigger


class Pruner:
    """Serves any number of conversations. When the server fails, the user is told once and the agent goes on.

    Its methods block, so a coroutine calls them through `in_thread`.
    """

    def __init__(self, framework: Framework, options: AdapterOptions) -> None:
        check_names(options, AdapterOptions)
        self._framework = framework
        self._settings: dict[str, Any] = dict(options)
        client, kernel = self._settings.pop("client", None), self._settings.pop("kernel", False)
        self._client: Client | None
        self._client, self._bridge = blocking_side(client) if isinstance(client, AsyncClient) else (client, Bridge())
        self._kernel = KernelSettings() if kernel is True else kernel or None
        self._cache_minutes = self._settings.pop("cache_minutes", None)
        self._on_view = self._settings.pop("on_view", None)
        self._on_unpruned = self._settings.pop("on_unpruned", None)
        self._on_warning = self._settings.pop("on_warning", None) or logger.warning
        self._told: set[object] = set()
        self._conversations = lru_cache(_KEPT_CONVERSATIONS)(self._open)
        self._was_small = False  # the last view of any conversation
        self.tool_names: tuple[ToolName, ...] = get_args(ToolName) if self._kernel else _RECOVERY_TOOLS
        self.tools: list[ToolDefinition] = []  # empty until a server can be had
        self.instructions = ""  # the section of the system prompt about those tools
        self.fetch_tools()

    def fetch_tools(self) -> None:
        """An adapter calls it before each request for as long as it has no tools."""
        with self._going_on():
            session = self._current_client().session("tools", format="pi", context_limit=0)  # the plainest shape
            offered = session.tools(self.tool_names, texts=self._kernel.texts if self._kernel else None)
            self.instructions = offered.system_prompt
            self.tools = [
                ToolDefinition(each["name"], each["description"], each["parameters"]) for each in offered.tools
            ]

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
            problem = f"With `{setting}`, OpenAI holds it."
            self._warn(setting, f"Turnfold is not pruning this conversation. {problem}")
            self._report_unpruned(Unpruned(request.key, "held-by-provider", problem, "history"))
            return Attempt(request, list(request.history))
        conversation, feedback = self._conversation(request.key), dict[str, Any]()
        self._notice_summary(request, conversation)
        if usage := conversation.usage:
            feedback["reported_for"], feedback["provider_reported_tokens"] = usage
            conversation.usage = None
        if self._cache_minutes is not None and conversation.asked_at is not None:
            feedback["cache_expired"] = time.time() - conversation.asked_at > 60 * self._cache_minutes
        conversation.asked_at = time.time()
        try:
            attempt = self._attempt(request, feedback)
        except Exception as error:
            self._tell(error)
            return self._without_view(request, error)
        return self._announced(attempt)

    def recover(self, refused: Attempt, error: Exception) -> Attempt | None:
        """The next attempt, if the error was an overflow and the view could be made smaller."""
        if refused.view is None or refused.retries == _MAX_RETRIES:
            return None
        feedback = {"overflow_error": self._refusal(error), "reported_for": refused.view.revision}
        attempt = None
        with self._going_on():
            attempt = self._attempt(refused.request, feedback)
        if attempt is None or attempt.view is None or not attempt.view.retry:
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

    def _notice_summary(self, request: Request, conversation: _Conversation) -> None:
        # A conversation that is named after its first message gets a new key with each summary.
        was_small = conversation.was_small or (request.key == request.summary and self._was_small)
        if was_small and request.summary not in (None, conversation.summary):
            problem = "The framework replaced old messages with a summary, although Turnfold's view was small."
            self._warn("summary", f"Turnfold: {problem} {self._framework.summary_advice}")
        conversation.summary, conversation.was_small = request.summary, False

    def _attempt(self, request: Request, feedback: dict[str, Any]) -> Attempt:
        conversation, translation = self._conversation(request.key), self._framework.translate(request.history)
        options = self._options(request) | feedback
        view: View | TurnView
        if self._kernel and self.tools:  # a model that was never given `compress` must not be nudged to call it
            view = conversation.session.process_turn(translation.messages, kernel=self._kernel, **options)
        else:
            view = conversation.session.process(translation.messages, **options)
        self._was_small = conversation.was_small = view.tokens.after < view.tokens.trigger
        return Attempt(request, translation.restore(view.messages), view)

    def _without_view(self, request: Request, error: Exception) -> Attempt:
        last = None
        with suppress(Exception):  # the translation itself may be what failed
            translation = self._framework.translate(request.history)
            if view := self._conversation(request.key).session.last_view(translation.messages):
                last = translation.restore(view.messages)
        self._report_unpruned(Unpruned(request.key, _reason(error), str(error), "last-view" if last else "history"))
        return Attempt(request, last or list(request.history))

    def _report_unpruned(self, request: Unpruned) -> None:
        telemetry.current.unpruned(request)
        if self._on_unpruned:
            self._on_unpruned(request)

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
            "recovery": self._current_client().recovery or _NO_PATHS,
            "host_name": self._framework.name,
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
            is_overflow=isinstance(error, self._framework.overflow_errors),
        )

    def _current_client(self) -> Client:
        return self._client or _shared_client(os.getpid())

    def _conversation(self, key: str) -> _Conversation:
        return self._conversations(self._current_client(), key)

    def _open(self, client: Client, key: str) -> _Conversation:
        return _Conversation(
            client.session(key, format=self._framework.format, context_limit=0)
        )  # each call gives the window

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._tell(error)

    def _tell(self, error: Exception) -> None:
        """Turns a failure into a warning, unless the caller has cancelled."""
        if Cancellation.current().cancelled:
            raise error
        kind = (type(error), error.code if isinstance(error, TurnfoldError) else None)
        self._warn(kind, f"Turnfold is not pruning this conversation. {error}")


def definition(name: str, description: object, parameters: object, read_only: object = None) -> dict[str, Any]:
    """One of the host's tools, as the server reads it. `read_only` is MCP's hint, if the tool has one."""
    fields = {"name": name, "description": description, "parameters": parameters}
    return fields | {"annotations": {"readOnlyHint": read_only}} if isinstance(read_only, bool) else fields


def _reason(error: Exception) -> UnprunedReason:
    if isinstance(error, ServerUnavailableError):
        return "unavailable"
    return "timeout" if isinstance(error, TurnfoldError) and error.code == ErrorCode.REQUEST_CANCELLED else "error"


@cache
def _shared_client(_process_id: int) -> Client:
    """A forked worker gets a client of its own."""
    return Client(timeout=_TIMEOUT_SECONDS)
