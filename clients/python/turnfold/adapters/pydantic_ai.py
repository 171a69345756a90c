"""A capability for Pydantic AI."""

from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self, Unpack

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ModelContextWindowExceededError, RetryModelRequest, ToolFailed
from pydantic_ai.messages import CompactionPart, ModelMessage, ModelResponse, NativeToolCallPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.toolsets import ToolsetTool

from turnfold.adapters import projection
from turnfold.adapters.pruner import AdapterOptions, Attempt, Framework, Pruner, Request, ToolDefinition, definition
from turnfold.adapters.pydantic_ai_messages import project, stateful_tools
from turnfold.adapters.subagents import running_tool_of, subagent_key

__all__ = ["Turnfold"]

_SUMMARY_ADVICE = "Remove the capability or the model setting that compacts, or raise its threshold."
_FRAMEWORK = Framework("pydantic-ai", projection.FORMAT, project, (ModelContextWindowExceededError,), _SUMMARY_ADVICE)


class _Tools(FunctionToolset[Any]):
    """It is empty until a server can be had."""

    def __init__(self, pruner: Pruner, make: Callable[[ToolDefinition], Tool[Any]]) -> None:
        super().__init__([make(each) for each in pruner.tools], id="turnfold")
        self._pruner, self._make = pruner, make

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        if not self._pruner.tools:
            await self._pruner.in_thread(self._pruner.fetch_tools)
        if not self.tools:
            for each in self._pruner.tools:
                self.add_tool(self._make(each))
        return await super().get_tools(ctx)


class Turnfold(AbstractCapability[Any]):
    """Prunes each request, and leaves the run's messages whole. A conversation's key is its `conversation_id`."""

    def __init__(
        self, *, session_key: str | Callable[[RunContext[Any]], str] | None = None, **options: Unpack[AdapterOptions]
    ) -> None:
        self._session_key = session_key
        self._pruner = Pruner(_FRAMEWORK, options)
        self._toolset = _Tools(self._pruner, self._tool)
        self._attempt: Attempt | None = None
        self._retry: Attempt | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """It sees the request as the other capabilities leave it, and an error before they do."""
        return CapabilityOrdering(position="innermost")

    def get_instructions(self) -> str | Callable[[], str]:
        return self._pruner.instructions or (lambda: self._pruner.instructions)

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._toolset

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        """Runs may overlap, so each has a copy for its own attempts."""
        return copy(self)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Unlike what a history processor returns, these messages are sent and never stored."""
        retry, self._retry = self._retry, None
        self._attempt = retry or await self._pruner.in_thread(
            self._pruner.prepare, self._describe(ctx, request_context)
        )
        return replace(request_context, messages=self._attempt.messages)

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if self._attempt:
            self._retry = await self._pruner.in_thread(self._pruner.recover, self._attempt, error)
        if self._retry:
            raise RetryModelRequest from error
        raise error

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if self._attempt and not any(isinstance(part, NativeToolCallPart) for part in response.parts):
            self._pruner.report(self._attempt, response.usage.input_tokens)
        return response

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        if tool_def.name in self._pruner.tool_names:
            return await handler(args)
        with running_tool_of(self._key(ctx)):
            return await handler(args)

    def _describe(self, ctx: RunContext[Any], request: ModelRequestContext) -> Request:
        parameters, settings = request.model_request_parameters, request.model_settings or {}
        tools = parameters.declared_tool_defs.values()
        return Request(
            key=self._key(ctx),
            history=request.messages,
            model=request.model.model_name,
            system=[part.content for part in parameters.instruction_parts or ()],
            tools=[
                definition(
                    tool.name,
                    tool.description,
                    tool.parameters_json_schema,
                    tool.annotations and tool.annotations.read_only,
                )
                for tool in tools
            ],
            context_limit=request.model.context_window,
            reserve_tokens=settings.get("max_tokens"),
            protected_tools=stateful_tools(request.messages),
            # With `openai_previous_response_id`, the framework sends a view whole whenever a plan has changed it.
            held_by="openai_conversation_id" if settings.get("openai_conversation_id") else None,
            summary=_summary(request.messages),
        )

    def _key(self, ctx: RunContext[Any]) -> str:
        chosen = self._session_key(ctx) if callable(self._session_key) else self._session_key or None
        return subagent_key(ctx.conversation_id, chosen) or chosen or str(ctx.conversation_id)

    def _tool(self, own: ToolDefinition) -> Tool[Any]:
        async def run(ctx: RunContext[Any], /, **arguments: object) -> str:
            call = (self._key(ctx), own.name, arguments, ctx.tool_call_id)
            result = await self._pruner.in_thread(self._pruner.run_tool, *call)
            if result.is_error:
                raise ToolFailed(result.text)
            return result.text

        tool: Tool[Any] = Tool.from_schema(run, *own, takes_ctx=True)
        return tool


def _summary(history: list[ModelMessage]) -> str | None:
    parts = (part for message in reversed(history) for part in message.parts if isinstance(part, CompactionPart))
    return next((part.id or str(part.content) for part in parts), None)
