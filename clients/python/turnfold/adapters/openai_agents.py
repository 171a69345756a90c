"""A model for the OpenAI Agents SDK, which prunes what it sends to the model that it wraps."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
from operator import attrgetter
from typing import Any, Unpack, cast

from agents import (
    AgentOutputSchemaBase,
    FunctionTool,
    Handoff,
    ItemHelpers,
    Model,
    ModelResponse,
    ModelSettings,
    ModelTracing,
    MultiProvider,
    Tool,
    TResponseInputItem,
)
from agents.items import TResponseStreamEvent
from agents.models import _run_context
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.tool_context import ToolContext
from openai.types.responses import Response

from turnfold.adapters.pruner import AdapterOptions, Framework, Pruner, Request, definition

__all__ = ["TurnfoldModel"]

# A stream may report an overflow after it has opened. These events wait for output, so that a retry can drop them.
_BEFORE_OUTPUT = ("response.created", "response.queued", "response.in_progress", "response.failed", "error")
_HOLDING_SETTINGS = ("previous_response_id", "conversation_id")
_PROVIDER_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_SUMMARY_ADVICE = "Use a plain `Session` in place of `OpenAIResponsesCompactionSession`, and no `context_management`."


class TurnfoldModel(Model):
    """Give an agent this as its `model`, and `tools` among its own. The run's items and its `Session` stay whole.

    An input filter could prune too, but it would never see the provider's usage or its errors.
    """

    def __init__(
        self, wrapped: Model | str, /, *, session_key: str | Callable[[], str], **options: Unpack[AdapterOptions]
    ) -> None:
        if "context_limit" not in options:
            raise TypeError("Give `context_limit`: the Agents SDK does not know a model's window")
        self._wrapped = MultiProvider().get_model(wrapped) if isinstance(wrapped, str) else wrapped
        self._key = session_key if callable(session_key) else lambda: session_key
        self._pruner = Pruner(Framework("openai-agents", "openai-responses", _Items, (), _SUMMARY_ADVICE), options)
        self.tools: list[Tool] = [self._tool(name) for name in self._pruner.tool_names]

    async def get_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff[Any, Any]],
        tracing: ModelTracing,
        **keywords: Any,
    ) -> ModelResponse:
        rest = (model_settings, tools, output_schema, handoffs, tracing)
        system = self._with_instructions(system_instructions, tools)
        self._pass_on_dispatch()
        return await self._pruner.acall(
            self._describe(system, input, model_settings, tools, handoffs, keywords),
            lambda view: self._wrapped.get_response(system, view, *rest, **keywords),
            _prompt_size,
        )

    async def stream_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff[Any, Any]],
        tracing: ModelTracing,
        **keywords: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        rest = (model_settings, tools, output_schema, handoffs, tracing)
        system = self._with_instructions(system_instructions, tools)
        request = self._describe(system, input, model_settings, tools, handoffs, keywords)
        self._pass_on_dispatch()
        attempt = await self._pruner.in_thread(self._pruner.prepare, request)
        while True:
            waiting: list[TResponseStreamEvent] = []
            has_output, failure = False, None
            try:
                stream = self._wrapped.stream_response(system, attempt.messages, *rest, **keywords)
                async with aclosing(cast(AsyncGenerator[TResponseStreamEvent], stream)) as events:
                    async for event in events:
                        if event.type == "response.completed":
                            self._pruner.report(attempt, _prompt_size(event.response))
                        waiting.append(event)
                        has_output = has_output or event.type not in _BEFORE_OUTPUT
                        while has_output and waiting:
                            yield waiting.pop(0)
            except Exception as error:
                failure = error
            retry = None
            if failure and not has_output:
                retry = await self._pruner.in_thread(self._pruner.recover, attempt, failure)
            if not retry:
                break
            attempt = retry
        for event in waiting:
            yield event
        if failure:
            raise failure

    def __getattr__(self, name: str) -> Any:
        """The SDK looks for optional members, such as the one that turns on `prompt_cache_key`."""
        if name == "_wrapped":
            raise AttributeError(name)
        return getattr(self._wrapped, name)

    def _pass_on_dispatch(self) -> None:
        """The runner leaves a callback for this model, and only the wrapped one can tell when to call it."""
        take = getattr(_run_context, "take_model_dispatch", None)
        if take and (on_dispatch := take(self)):
            vars(_run_context)["defer_model_dispatch"](self._wrapped, on_dispatch)

    def _with_instructions(self, own: str | None, tools: list[Tool]) -> str | None:
        if not set(self._pruner.tool_names) & {tool.name for tool in tools}:
            return own
        return f"{own}\n\n{self._pruner.instructions}" if own else self._pruner.instructions

    def _describe(
        self,
        system: str | None,
        input: str | list[TResponseInputItem],
        settings: ModelSettings,
        tools: list[Tool],
        handoffs: list[Handoff[Any, Any]],
        keywords: dict[str, Any],
    ) -> Request:
        definitions: list[object] = [_definition(tool) for tool in tools]
        definitions += [definition(each.tool_name, each.tool_description, each.input_json_schema) for each in handoffs]
        name = getattr(self._wrapped, "model", None)
        return Request(
            key=self._key(),
            history=ItemHelpers.input_to_new_input_list(input) if isinstance(input, str) else input,
            model=name if isinstance(name, str) else None,
            system=system,
            tools=definitions,
            reserve_tokens=settings.max_tokens,
            held_by=next((name for name in _HOLDING_SETTINGS if keywords.get(name)), None),
            summary=None if isinstance(input, str) else _summary(input),
        )

    def _tool(self, name: str) -> FunctionTool:
        """An agent takes its tools once, so one that no server has defined yet is handed over disabled."""

        async def run(context: ToolContext[Any], arguments: str) -> str:
            call = (self._key(), name, arguments, context.tool_call_id)
            return (await self._pruner.in_thread(self._pruner.run_tool, *call)).text

        def define() -> bool:
            for own in self._pruner.tools:
                if own.name == name:
                    tool.description, tool.params_json_schema, tool.is_enabled = own.description, own.schema, True
            return tool.is_enabled is True

        async def define_late(*_: object) -> bool:
            if not self._pruner.tools:
                await self._pruner.in_thread(self._pruner.fetch_tools)
            return define()

        schema = {"type": "object", "properties": {}}
        tool = FunctionTool(name, "", schema, on_invoke_tool=run, strict_json_schema=False, is_enabled=define_late)
        define()
        return tool


def _forward_the_rest() -> None:
    """`__getattr__` misses what the base class defines, and each release of the SDK defines more."""
    for name, member in vars(Model).items():
        if inspect.isfunction(member) and not name.startswith("__") and name not in vars(TurnfoldModel):
            setattr(TurnfoldModel, name, property(attrgetter(f"_wrapped.{name}")))


_forward_the_rest()


def _summary(history: list[Any]) -> str | None:
    found = (item for item in reversed(history) if isinstance(item, dict) and item.get("type") == "compaction")
    return next((item.get("id") or item.get("encrypted_content") for item in found), None)


def _prompt_size(response: ModelResponse | Response) -> int:
    if not response.usage or any(item.type in _PROVIDER_CALLS for item in response.output):
        return 0
    return response.usage.input_tokens


def _definition(tool: Tool) -> dict[str, Any]:
    if not isinstance(tool, FunctionTool):
        return {"name": tool.name}
    hints = getattr(tool, "mcp_annotations", None)  # version 1 of MCP's SDK spells the hint as the protocol does
    read_only = getattr(hints, "read_only_hint", getattr(hints, "readOnlyHint", None))
    fields = definition(tool.name, tool.description, tool.params_json_schema, read_only)
    return fields | {"defer_loading": True} if tool.defer_loading else fields


class _Items:
    """The SDK gives one placeholder id to every item from a Chat Completions model. To the server they have none."""

    def __init__(self, history: Sequence[Any]) -> None:
        self.messages = [_without_placeholder(item) for item in history]
        self._originals = {id(shown): item for shown, item in zip(self.messages, history, strict=True)}

    def restore(self, view: list[Any]) -> list[Any]:
        return [self._originals.get(id(item), item) for item in view]


def _without_placeholder(item: Any) -> Any:
    if isinstance(item, dict) and item.get("id") == FAKE_RESPONSES_ID:
        return {name: value for name, value in item.items() if name != "id"}
    return item
