"""Middleware for LangChain's `create_agent`."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config

from turnfold.adapters import projection
from turnfold.adapters.langchain_messages import project
from turnfold.adapters.pruner import AdapterOptions, Framework, Pruner, Request, ToolDefinition, definition
from turnfold.adapters.subagents import running_tool_of, subagent_key

__all__ = ["TurnfoldMiddleware"]

_HOLDING_SETTINGS = ("previous_response_id", "conversation")
_SUMMARY_ADVICE = (
    "Remove `SummarizationMiddleware`. In Deep Agents, first call "
    '`register_harness_profile(PROVIDER, HarnessProfile(excluded_middleware={"SummarizationMiddleware"}))`.'
)
_FRAMEWORK = Framework("langchain", projection.FORMAT, project, (ContextOverflowError,), _SUMMARY_ADVICE)


class TurnfoldMiddleware(AgentMiddleware[Any, Any]):
    """Prunes each request, and leaves the agent's state whole. List it last, so that it sees the final request.

    A conversation's key is its `thread_id`, or else the id of the prompt that opened it.
    """

    def __init__(
        self, *, session_key: str | Callable[[RunnableConfig], str] | None = None, **options: Unpack[AdapterOptions]
    ) -> None:
        super().__init__()
        self._session_key = session_key
        self._pruner = Pruner(_FRAMEWORK, options)
        self.tools = [self._tool(each) for each in self._pruner.tools]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        if not self._pruner.tools:
            self._pruner.fetch_tools()
        told = self._with_instructions(self._with_late_tools(request))
        return self._pruner.call(self._describe(told), lambda view: handler(told.override(messages=view)), _prompt_size)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        if not self._pruner.tools:
            await self._pruner.in_thread(self._pruner.fetch_tools)
        told = self._with_instructions(self._with_late_tools(request))
        return await self._pruner.acall(
            self._describe(told), lambda view: handler(told.override(messages=view)), _prompt_size
        )

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if own := self._as_own_call(request):
            return handler(own)
        with running_tool_of(self._key(request.state["messages"])):
            return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if own := self._as_own_call(request):
            return await handler(own)
        with running_tool_of(self._key(request.state["messages"])):
            return await handler(request)

    @cached_property
    def _late_tools(self) -> list[BaseTool]:
        """An agent that was made while no server ran has not registered them."""
        return [] if self.tools else [self._tool(each) for each in self._pruner.tools]

    def _with_late_tools(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if self._pruner.tools and self._late_tools:
            return request.override(tools=[*self._late_tools, *request.tools])
        return request

    def _as_own_call(self, request: ToolCallRequest) -> ToolCallRequest | None:
        if (name := request.tool_call["name"]) not in self._pruner.tool_names:
            return None
        late = [tool for tool in self._late_tools if tool.name == name] if self._pruner.tools else []
        return request.override(tool=late[0]) if late else request

    def _with_instructions(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if not (section := self._pruner.instructions):
            return request
        own = request.system_message or SystemMessage("")
        if isinstance(own.content, str):
            content: object = f"{own.content}\n\n{section}" if own.content else section
        else:
            content = [*own.content, {"type": "text", "text": section}]
        return request.override(system_message=own.model_copy(update={"content": content}))

    def _describe(self, request: ModelRequest[Any]) -> Request:
        model = request.model
        return Request(
            key=self._key(request.state["messages"]),
            history=request.messages,
            model=_first_set(model, str, "model_name", "model", "model_id"),
            system=request.system_message and request.system_message.content,
            tools=[_definition(tool) for tool in request.tools],
            context_limit=(getattr(model, "profile", None) or {}).get("max_input_tokens"),
            reserve_tokens=request.model_settings.get("max_tokens")
            or _first_set(model, int, "max_tokens", "max_output_tokens"),
            held_by=_held_by(request),
            summary=_summary(request.messages),
        )

    def _key(self, messages: Sequence[BaseMessage]) -> str:
        config = get_config()
        chosen = self._session_key(config) if callable(self._session_key) else self._session_key or None
        settings, opening_id = config.get("configurable", {}), _opening_id(messages)
        thread_id = settings.get("thread_id")
        # A subagent inherits the thread of the agent that called it, but has a history of its own.
        if thread_id is not None and "|" not in settings.get("checkpoint_ns", ""):
            return chosen or str(thread_id)
        unchosen = str(opening_id) if thread_id is None else f"{thread_id}/{opening_id}"
        return subagent_key(opening_id, chosen) or chosen or unchosen

    def _tool(self, own: ToolDefinition) -> BaseTool:
        def run(runtime: ToolRuntime[Any, Any], **arguments: object) -> str:
            key = self._key(runtime.state["messages"])
            result = self._pruner.run_tool(key, own.name, arguments, runtime.tool_call_id)
            if result.is_error:
                raise ToolException(result.text)
            return result.text

        async def arun(runtime: ToolRuntime[Any, Any], **arguments: object) -> str:
            return await self._pruner.in_thread(lambda: run(runtime, **arguments))

        return StructuredTool(
            name=own.name,
            description=own.description,
            args_schema=own.schema,
            func=run,
            coroutine=arun,
            handle_tool_error=True,
        )


def _definition(tool: BaseTool | dict[str, Any]) -> dict[str, Any]:
    if isinstance(tool, dict):
        return tool
    converted, metadata = convert_to_openai_tool(tool), tool.metadata or {}
    # `langchain.mcp` nests MCP's annotations, and `langchain-mcp-adapters` makes them the whole of the metadata.
    nested = metadata.get("mcp") if isinstance(metadata.get("mcp"), dict) else None
    hints = nested.get("tool", {}).get("annotations", {}) if nested else metadata
    if (read_only := hints.get("read_only_hint", hints.get("readOnlyHint"))) is None:
        return converted
    return definition(tool.name, tool.description, converted.get("function", {}).get("parameters"), read_only)


def _summary(messages: Sequence[BaseMessage]) -> str | None:
    """LangChain and Deep Agents put theirs first."""
    found = (each for each in messages[:2] if each.additional_kwargs.get("lc_source") == "summarization")
    return next((each.id or str(each.text) for each in found), None)


def _opening_id(messages: Sequence[BaseMessage]) -> str | None:
    """The id of the last prompt before a model's first reply.

    A system message or an example that comes before it may be a constant, with one id in every user's conversation.
    """
    opening = messages[0] if messages else None
    for message in messages:
        if isinstance(message, AIMessage) and (message.response_metadata or message.usage_metadata):
            break
        if isinstance(message, HumanMessage):
            opening = message
    return opening.id if opening else None


def _held_by(request: ModelRequest[Any]) -> str | None:
    if getattr(request.model, "use_previous_response_id", False):
        return "use_previous_response_id"
    settings = getattr(request.model, "model_kwargs", None) or {}, request.model_settings
    return next((name for name in _HOLDING_SETTINGS for each in settings if each.get(name)), None)


def _first_set(model: object, kind: type, *names: str) -> Any:
    """Each provider's package has its own name for a setting."""
    values = (getattr(model, name, None) for name in names)
    return next((value for value in values if isinstance(value, kind)), None)


def _prompt_size(response: ModelResponse[Any]) -> int:
    reply = next((message for message in response.result if isinstance(message, AIMessage)), None)
    if not reply or not reply.usage_metadata:
        return 0
    if any(block["type"] == "server_tool_call" for block in reply.content_blocks):
        return 0
    return reply.usage_metadata["input_tokens"]
