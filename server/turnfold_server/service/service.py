"""Turnfold's methods, with no transport."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from typing import Any

from anyio import to_thread
from msgspec.structs import replace

from turnfold_engine import archive
from turnfold_engine.formats import FORMATS
from turnfold_engine.models import profile
from turnfold_engine.plans.matching import best_match, match
from turnfold_engine.plans.snapshot import from_snapshot
from turnfold_engine.policy import resolve_policy
from turnfold_engine.reading.history import read_history
from turnfold_engine.replay import replay
from turnfold_engine.report import damage_warnings, listed
from turnfold_engine.weights import tokens_by_kind
from turnfold_protocol import methods
from turnfold_protocol.archive import RecallParams, RecallResult
from turnfold_protocol.compact import (
    ConfigureParams,
    PlanResult,
    ProcessParams,
    ProcessResult,
    ReplayParams,
    ReplayResult,
)
from turnfold_protocol.errors import ErrorCode, TurnfoldError, invalid_params
from turnfold_protocol.session import CalibrationStatus, DeleteResult, SessionParams, StatusResult, ViewStatus
from turnfold_server.service.call import Call
from turnfold_server.service.conversations import Conversation, Conversations
from turnfold_server.service.resources import Resources


class Service:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._conversations = Conversations()
        self.formats = list(FORMATS)
        self.tokenizer = resources.counter.name
        self.handlers: Mapping[str, Callable[[Any], Awaitable[Any]]] = {
            methods.PROCESS.name: self.process,
            methods.PLAN.name: self.plan,
            methods.REPLAY.name: self.replay,
            methods.CONFIGURE.name: self.configure,
            methods.RECALL.name: self.recall,
            methods.STATUS.name: self.status,
            methods.DELETE.name: self.delete,
        }

    async def process(self, params: ProcessParams) -> ProcessResult:
        with self._conversations.using(params.session_key) as conversation:
            call = Call(self._resources, conversation, params)
            async with nullcontext() if params.ephemeral else conversation.lock:
                return await call.process()

    async def plan(self, params: ProcessParams) -> PlanResult:
        return await Call(self._resources, self._conversations.peek(params.session_key), params).preview()

    async def replay(self, params: ReplayParams) -> ReplayResult:
        if params.session_key is None and params.snapshot is None:
            raise invalid_params("sessionKey", "Expected `sessionKey` or `snapshot`")
        return await to_thread.run_sync(self._replay, params, self._conversations.peek(params.session_key or ""))

    async def configure(self, params: ConfigureParams) -> None:
        with self._conversations.using(params.session_key) as conversation:
            conversation.configure(params.bypass_summaries)

    async def recall(self, params: RecallParams) -> RecallResult:
        text = await to_thread.run_sync(self._original, params.session_key, params.handle.strip())
        end = params.offset + (params.limit or len(text))
        return RecallResult(text=text[params.offset : end], next_offset=end if end < len(text) else None, warnings=[])

    async def status(self, params: SessionParams) -> StatusResult:
        return await to_thread.run_sync(self._status, params.session_key, self._conversations.peek(params.session_key))

    async def delete(self, params: SessionParams) -> DeleteResult:
        with self._conversations.using(params.session_key) as conversation:
            async with conversation.lock:
                was_stored = await to_thread.run_sync(self._delete, params.session_key)
                was_held = bool(conversation.revisions)
                conversation.forget()
                conversation.bypass_summaries = False
        return DeleteResult(deleted=was_stored or was_held, warnings=[])

    def close(self) -> None:
        self._resources.records.close()

    def _replay(self, params: ReplayParams, conversation: Conversation) -> ReplayResult:
        raws = list(map(bytes, params.messages))
        history = read_history(self._resources.reader(params.format, params), conversation.closest(raws), 0, raws)
        warnings = damage_warnings(history)
        if params.snapshot is not None:
            found = match(from_snapshot(params.snapshot), history)
        else:
            plans = self._resources.records.load(params.session_key or "", conversation.records[0]).record.plans
            found = best_match(plans, history)
            if not plans or (found.is_whole and found.shared and not found.plan.edits):
                return ReplayResult(outcome="rejected", reason="no-plan", warnings=warnings)
        unstated = found.plan.policy
        if conversation.configured:
            unstated = replace(unstated, bypass_summaries=conversation.bypass_summaries)
        policy = resolve_policy(params, profile(params.model, self._resources.models), unstated)
        view = replay(found, history, policy, allow_regrown=params.allow_regrown)
        if isinstance(view, str):
            return ReplayResult(outcome="rejected", reason=view, warnings=warnings)
        return ReplayResult(outcome="replayed", warnings=warnings, **listed(view.messages))

    def _original(self, key: str, handle: str) -> str:
        records = self._resources.records
        if (wanted := records.originals(key, [handle]).get(handle)) is None:
            message = f"This conversation has no handle {handle[:40]!r}. That is final: asking again will not find it."
            raise TurnfoldError(ErrorCode.UNKNOWN_HANDLE, message)
        return archive.recalled(wanted, records.originals(key, {member.handle for member in archive.members(wanted)}))

    def _status(self, key: str, conversation: Conversation) -> StatusResult:
        records, files, last = self._resources.records, self._resources.files, conversation.last
        record, version = records.load(key, conversation.records[0])
        items, characters = records.archive_size(key)
        scale = record.calibration.scale(conversation.room, conversation.overhead)
        view = last and ViewStatus(
            revision=str(last.revision),
            history_messages=len(last.history.messages),
            view_messages=len(last.view.messages),
            history_tokens=scale.real(last.history.tokens_from(0)),
            view_tokens=scale.real(last.view.tokens),
            room=conversation.room,
            tokens_by_kind={
                **{kind: round(n * scale.slope) for kind, n in tokens_by_kind(last.history, last.plan).items()},
                "overhead": scale.real(0),
            },
        )
        calibration = CalibrationStatus(offset=scale.real(0), slope=round(scale.slope, 3))
        return StatusResult(
            exists=bool(version or items or last),
            plans=len(record.plans),
            archived_items=items,
            archived_characters=characters,
            view=view,
            calibration=calibration if record.calibration.samples else None,
            transcript_path=files.transcript_path(key) if files.has_transcript(key) else None,
            warnings=[],
        )

    def _delete(self, key: str) -> bool:
        # The record goes first, so that a failure never leaves a plan whose files are gone.
        return self._resources.records.delete(key) | self._resources.files.delete(key)
