"""Turnfold's methods. Those that make a view or change a record go through `drive`."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from typing import Any

import msgspec
from anyio import CancelScope, to_thread

from turnfold_engine import serving
from turnfold_engine.serving import FORMATS, Method, Texts, format_named
from turnfold_protocol import compact, kernel, methods, session
from turnfold_protocol.archive import RecallParams, RecallResult, SearchParams, SearchResult
from turnfold_protocol.errors import ErrorCode, TurnfoldError, invalid_params
from turnfold_protocol.session import DeleteResult, ExplainParams, ExplainResult, SessionParams, StatusResult
from turnfold_server.old_plans import current_snapshot
from turnfold_server.service import archive
from turnfold_server.service.accounting import account, take_activity
from turnfold_server.service.conversations import Conversation, Conversations
from turnfold_server.service.deletion import delete
from turnfold_server.service.driver import P, R, drive
from turnfold_server.service.explain import explain
from turnfold_server.service.resources import Resources
from turnfold_server.service.status import calibration_status, view_status
from turnfold_server.service.storage import SUBAGENT, UNSAVED, Catalog, Saved
from turnfold_server.service.tool_definitions import TOOL_NAMES, definitions, system_prompt
from turnfold_server.service.upkeep import SWEEP_SECONDS, Ledger, Repeating


class Service:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._records, self._files = resources, resources.records, resources.files
        self._conversations = Conversations()
        self._ledger = Ledger(self._records.add_activity if isinstance(self._records, Catalog) else lambda _: None)
        self._sweeper = Repeating(resources.sweep, SWEEP_SECONDS, at_once=True) if resources.sweep else None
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
            methods.EXPLAIN.name: self.explain,
            methods.LIST.name: self.list_sessions,
            methods.DELETE.name: self.delete,
            methods.DELETE_PREFIX.name: self.delete_prefix,
            methods.PROCESS_TURN.name: self.process_turn,
            methods.APPLY_COMPRESSION.name: self.apply_compression,
            methods.REJECTION_FEEDBACK.name: self.rejection_feedback,
            methods.DECOMPRESS.name: self.decompress,
            methods.TOOLS.name: self.tools,
            methods.CALL_TOOL.name: self.call_tool,
        }

    async def process(self, params: compact.ProcessParams) -> compact.ProcessResult:
        return await self._run(serving.process, params, in_order=not params.ephemeral)

    async def plan(self, params: compact.ProcessParams) -> compact.PlanResult:
        conversation = self._conversations.peek(params.session_key)
        return await drive(self._resources, conversation, serving.preview, params, conversation.configured)

    async def replay(self, params: compact.ReplayParams) -> compact.ReplayResult:
        key, conversation = params.session_key, self._conversations.peek(params.session_key)
        record, _ = UNSAVED if key is None or params.snapshot is not None else await self._load(key, conversation)
        bypass = conversation.bypass_summaries if conversation.configured else None
        if params.snapshot is not None:
            params = msgspec.structs.replace(params, snapshot=current_snapshot(params.snapshot))
        return await to_thread.run_sync(
            serving.replay, params, self._resources.setup, conversation.cache, record, bypass
        )

    async def handover(self, params: compact.ProcessParams) -> compact.HandoverResult:
        return await self._run(serving.handover, params, in_order=False)

    async def configure(self, params: compact.ConfigureParams) -> None:
        with self._conversations.using(params.session_key) as conversation:
            conversation.configure(params.bypass_summaries)

    async def recall(self, params: RecallParams) -> RecallResult:
        key, handle = params.session_key, params.handle.strip()
        return await to_thread.run_sync(archive.recall, self._records, key, handle, params.offset, params.limit)

    async def search(self, params: SearchParams) -> SearchResult:
        return await to_thread.run_sync(archive.answer, self._records, params)

    async def status(self, params: SessionParams) -> StatusResult:
        key, conversation = params.session_key, self._conversations.peek(params.session_key)

        def read() -> StatusResult:
            (record, version), last = self._records.load(key, conversation.records[0]), conversation.cache.last
            items, characters = self._records.archive_size(key)
            return StatusResult(
                exists=bool(version or items or last),
                plans=len(record.plans),
                archived_items=items,
                archived_characters=characters,
                view=view_status(record, last) if last else None,
                calibration=calibration_status(record, last),
                transcript_path=self._files.transcript_path(key) if self._files.has_transcript(key) else None,
                warnings=[],
            )

        return await to_thread.run_sync(read)

    async def explain(self, params: ExplainParams) -> ExplainResult:
        key = params.session_key
        known, in_use = self._conversations.peek(key).records
        saved = await to_thread.run_sync(self._records.load, key, known)
        # A return to an earlier plan is not written to the store, so only this process may know of it.
        return await to_thread.run_sync(explain, self._records, params, in_use if saved is known else saved.record)

    async def list_sessions(self, params: session.ListParams) -> session.ListResult:
        catalog = self._catalog()

        def read() -> session.ListResult:
            self._ledger.save()
            keys = catalog.keys(params.prefix, params.after, params.limit + 1)
            page = keys[: params.limit]
            more = page[-1] if len(keys) > len(page) else None
            return session.ListResult(sessions=catalog.describe(page), next=more, warnings=[])

        return await to_thread.run_sync(read)

    async def delete(self, params: SessionParams) -> DeleteResult:
        key = params.session_key
        deleted, warnings = await delete(self._resources, self._conversations, self._ledger, key + SUBAGENT, first=key)
        return DeleteResult(deleted=bool(deleted), warnings=warnings)

    async def delete_prefix(self, params: session.DeletePrefixParams) -> session.DeletePrefixResult:
        self._catalog()
        deleted, warnings = await delete(self._resources, self._conversations, self._ledger, params.prefix)
        return session.DeletePrefixResult(deleted=deleted, warnings=warnings)

    async def process_turn(self, params: kernel.TurnParams) -> kernel.TurnResult:
        return await self._run(serving.process_turn, params, in_order=not params.ephemeral)

    async def apply_compression(self, params: kernel.CompressParams) -> kernel.CompressResult:
        return await self._run(serving.compress, params)

    async def rejection_feedback(self, params: kernel.FeedbackParams) -> kernel.FeedbackResult:
        conversation = self._conversations.peek(params.session_key)
        if params.state and params.state.compress_rejects is not None:
            rejects = params.state.compress_rejects
        elif params.session_key is not None:
            rejects = (await self._load(params.session_key, conversation)).record.kernel.rejects
        else:
            raise invalid_params("sessionKey", "Expected `sessionKey` or `state.compressRejects`")
        text = conversation.cache.texts(params.texts).feedback(params.base_text, rejects)
        return kernel.FeedbackResult(text=text, compress_rejects=rejects, warnings=[])

    async def decompress(self, params: kernel.DecompressParams) -> RecallResult:
        key = params.session_key
        handle = await to_thread.run_sync(archive.block_handle, self._records, key, params.block_id)
        return await to_thread.run_sync(archive.recall, self._records, key, handle, params.offset, params.limit)

    async def tools(self, params: kernel.ToolsParams) -> kernel.ToolsResult:
        names, texts = TOOL_NAMES if params.names is None else params.names, Texts(params.texts)
        tools = definitions(format_named(params.format).name, names, texts)
        return kernel.ToolsResult(tools=tools, system_prompt=system_prompt(names, texts), warnings=[])

    async def call_tool(self, params: kernel.CallToolParams) -> kernel.CallToolResult:
        if params.name == "context_status":
            return await self._run(serving.context_status, params)
        if params.name == "compress":
            done = await self._run(serving.compress, params)
            is_error = not done.blocks_created
            return kernel.CallToolResult(text=done.text, is_error=is_error, warnings=done.warnings, state=done.state)
        with self._conversations.using(params.session_key) as conversation:
            return await to_thread.run_sync(archive.run_tool, self._records, conversation.cache, params)

    def close(self) -> None:
        if self._sweeper:
            self._sweeper.stop()
        self._ledger.close()
        self._records.close()

    async def _run(self, method: Method[P, R], params: P, *, in_order: bool = True) -> R:
        """A call that changes no record need not wait for those before it."""
        with self._conversations.using(params.session_key) as conversation:
            configured = conversation.configured
            async with conversation.lock if in_order else nullcontext():
                last = conversation.cache.last
                result = await drive(self._resources, conversation, method, params, configured)
                has_archived = account(self._resources, conversation, params, result, last)
                if has_archived or conversation.records[0].version:
                    self._ledger.add(params.session_key, take_activity(conversation))
                if has_archived:
                    with CancelScope(shield=True):  # The plan is committed, so the call must not fail now.
                        await to_thread.run_sync(self._ledger.save, params.session_key)
        if self._sweeper:  # Not sooner, so that the conversation which the host came to resume counts as used.
            self._sweeper.start()
        return result

    def _catalog(self) -> Catalog:
        if not isinstance(self._records, Catalog):
            raise TurnfoldError(ErrorCode.METHOD_NOT_FOUND, "This server's store cannot list its conversations.")
        return self._records

    async def _load(self, key: str, conversation: Conversation) -> Saved:
        return await to_thread.run_sync(self._records.load, key, conversation.records[0])
