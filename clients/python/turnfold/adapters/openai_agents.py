"""A model for the OpenAI Agents SDK, which prunes what it sends to the model that it wraps."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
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
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest
from agents.tool_context import ToolContext
from openai.types.responses import Response

from turnfold.adapters.pruner import AdapterOptions, Pruner, Request, ToolDefinition

__all__ = ["TurnfoldModel"]

# A stream may report an overflow after it has opened. These events wait for output, so that a retry can drop them.
_BEFORE_OUTPUT = ("response.created", "response.queued", "response.in_progress", "response.failed", "error")
_HOLDING_SETTINGS = ("previous_response_id", "conversation_id")
_PROVIDER_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")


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
        self._pruner = Pruner("openai-responses", _Items, options)
        self.tools: list[Tool] = [self._tool(definition) for definition in self._pruner.tools]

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

    def get_default_model_settings(self) -> ModelSettings | None:
        return self._wrapped.get_default_model_settings()

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        return self._wrapped.get_retry_advice(request)

    async def close(self) -> None:
        await self._wrapped.close()

    async def _cleanup_on_run_end(self, owner: object) -> None:
        await self._wrapped._cleanup_on_run_end(owner)

    def __getattr__(self, name: str) -> Any:
        """The SDK looks for optional members, such as the one that turns on `prompt_cache_key`."""
        if name == "_wrapped":
            raise AttributeError(name)
        return getattr(self._wrapped, name)

    def _with_instructions(self, own: str | None, tools: list[Tool]) -> str | None:
        if not {tool.name for tool in self.tools} & {tool.name for tool in tools}:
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
        definitions += [
            {"name": each.tool_name, "description": each.tool_description, "parameters": each.input_json_schema}
            for each in handoffs
        ]
        name = getattr(self._wrapped, "model", None)
        return Request(
            key=self._key(),
            history=ItemHelpers.input_to_new_input_list(input) if isinstance(input, str) else input,
            model=name if isinstance(name, str) else None,
            system=system,
            tools=definitions,
            reserve_tokens=settings.max_tokens,
            held_by=next((name for name in _HOLDING_SETTINGS if keywords.get(name)), None),
        )

    def _tool(self, definition: ToolDefinition) -> FunctionTool:
        async def run(context: ToolContext[Any], arguments: str) -> str:
            call = (self._key(), definition.name, arguments, context.tool_call_id)
            return (await self._pruner.in_thread(self._pruner.run_tool, *call)).text

        return FunctionTool(*definition, on_invoke_tool=run, strict_json_schema=False)


def _prompt_size(response: ModelResponse | Response) -> int:
    if not response.usage or any(item.type in _PROVIDER_CALLS for item in response.output):
        return 0
    return response.usage.input_tokens


def _definition(tool: Tool) -> dict[str, Any]:
    if not isinstance(tool, FunctionTool):
        return {"name": tool.name}
    fields = {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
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
