"""Turnfold's methods, with no transport."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from anyio import to_thread

from turnfold_engine.formats import FORMATS
from turnfold_engine.model_text.kernel_texts import Texts
from turnfold_engine.model_text.tool_definitions import TOOL_NAMES, definitions, system_prompt
from turnfold_protocol import compact, kernel, methods
from turnfold_protocol.archive import RecallParams, RecallResult, SearchParams, SearchResult
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.session import DeleteResult, SessionParams, StatusResult
from turnfold_server.service import archive
from turnfold_server.service.call import Call, HandoverCall
from turnfold_server.service.conversations import Conversation, Conversations
from turnfold_server.service.deletion import delete
from turnfold_server.service.kernel_calls import ToolRun, TurnCall
from turnfold_server.service.model_tools import call_tool
from turnfold_server.service.replay import replay_stored
from turnfold_server.service.resources import Resources, format_named
from turnfold_server.service.status import status


class Service:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._records = resources, resources.records
        self._conversations = Conversations()
        self.formats = list(FORMATS)
        self.tokenizer = resources.counter.name
        self.handlers: Mapping[str, Callable[[Any], Awaitable[Any]]] = {
            methods.PROCESS.name: self.process,
            methods.PLAN.name: self.plan,
            methods.REPLAY.name: self.replay,
            methods.HANDOVER.name: self.handover,
            methods.CONFIGURE.name: self.configure,
            methods.RECALL.name: self.recall,
            methods.SEARCH.name: self.search,
            methods.STATUS.name: self.status,
            methods.DELETE.name: self.delete,
            methods.PROCESS_TURN.name: self.process_turn,
            methods.APPLY_COMPRESSION.name: self.apply_compression,
            methods.REJECTION_FEEDBACK.name: self.rejection_feedback,
            methods.DECOMPRESS.name: self.decompress,
            methods.TOOLS.name: self.tools,
            methods.CALL_TOOL.name: self.call_tool,
        }

    async def process(self, params: compact.ProcessParams) -> compact.ProcessResult:
        with self._conversations.using(params.session_key) as conversation:
            call = Call(self._resources, conversation, params)
            async with _in_order(conversation, params):
                return await call.process()

    async def plan(self, params: compact.ProcessParams) -> compact.PlanResult:
        return await Call(self._resources, self._conversations.peek(params.session_key), params).preview()

    async def replay(self, params: compact.ReplayParams) -> compact.ReplayResult:
        conversation = self._conversations.peek(params.session_key)
        return await to_thread.run_sync(replay_stored, self._resources, conversation, params)

    async def handover(self, params: compact.ProcessParams) -> compact.HandoverResult:
        with self._conversations.using(params.session_key) as conversation:
            return await HandoverCall(self._resources, conversation, params).hand_over()

    async def configure(self, params: compact.ConfigureParams) -> None:
        with self._conversations.using(params.session_key) as conversation:
            conversation.configure(params.bypass_summaries)

    async def recall(self, params: RecallParams) -> RecallResult:
        key, handle = params.session_key, params.handle.strip()
        return await to_thread.run_sync(archive.recall, self._records, key, handle, params.offset, params.limit)

    async def search(self, params: SearchParams) -> SearchResult:
        hits = await to_thread.run_sync(archive.search, self._records, params.session_key, params.query, params.limit)
        return SearchResult(hits=hits, warnings=[])

    async def status(self, params: SessionParams) -> StatusResult:
        key = params.session_key
        return await to_thread.run_sync(status, self._resources, self._conversations.peek(key), key)

    async def delete(self, params: SessionParams) -> DeleteResult:
        with self._conversations.using(params.session_key) as conversation:
            async with conversation.lock:
                return await delete(self._resources, conversation, params.session_key)

    async def process_turn(self, params: kernel.TurnParams) -> kernel.TurnResult:
        with self._conversations.using(params.session_key) as conversation:
            call = TurnCall(self._resources, conversation, params)
            async with _in_order(conversation, params):
                return await call.process()

    async def apply_compression(self, params: kernel.CompressParams) -> kernel.CompressResult:
        with self._conversations.using(params.session_key) as conversation:
            async with conversation.lock:
                return await ToolRun(self._resources, conversation, params).compress(params.ranges)

    async def rejection_feedback(self, params: kernel.FeedbackParams) -> kernel.FeedbackResult:
        conversation = self._conversations.peek(params.session_key)
        if params.state and params.state.compress_rejects is not None:
            rejects = params.state.compress_rejects
        elif params.session_key is not None:
            saved = await to_thread.run_sync(self._records.load, params.session_key, conversation.records[0])
            rejects = saved.record.kernel.rejects
        else:
            raise invalid_params("sessionKey", "Expected `sessionKey` or `state.compressRejects`")
        text = conversation.texts(params.texts).feedback(params.base_text, rejects)
        return kernel.FeedbackResult(text=text, compress_rejects=rejects, warnings=[])

    async def decompress(self, params: kernel.DecompressParams) -> RecallResult:
        key = params.session_key
        handle = await to_thread.run_sync(archive.block_handle, self._records, key, params.block_id)
        return await to_thread.run_sync(archive.recall, self._records, key, handle, params.offset, params.limit)

    async def tools(self, params: kernel.ToolsParams) -> kernel.ToolsResult:
        names, texts = TOOL_NAMES if params.names is None else params.names, Texts(params.texts)
        tools = definitions(format_named(params.format), names, texts)
        return kernel.ToolsResult(tools=tools, system_prompt=system_prompt(names, texts), warnings=[])

    async def call_tool(self, params: kernel.CallToolParams) -> kernel.CallToolResult:
        with self._conversations.using(params.session_key) as conversation:
            return await call_tool(self._resources, conversation, params)

    def close(self) -> None:
        self._records.close()


def _in_order(conversation: Conversation, params: compact.ProcessParams) -> AbstractAsyncContextManager[None]:
    """A side request changes no record, so it waits for nothing."""
    return nullcontext() if params.ephemeral else conversation.lock
