"""The kernel's two calls that change a record: a turn, and a compression."""

from collections.abc import Sequence

from anyio import to_thread
from msgspec.structs import replace

from turnfold_engine.model_text.kernel_texts import Texts
from turnfold_engine.pruning.kernel.compression import Compressed, compress, ranges_of, refuse_unreadable
from turnfold_engine.pruning.kernel.nudging import check_settings
from turnfold_engine.pruning.kernel.ranges import Ranges
from turnfold_engine.pruning.kernel.repair import Unreadable
from turnfold_engine.pruning.kernel.turn import Nudged, close_turn, open_turn, with_memory
from turnfold_engine.pruning.ladder.replay_or_plan import CallState, Decision, Proposal
from turnfold_protocol.base import Notice
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.kernel import (
    CompressRange,
    CompressResult,
    KernelSettings,
    ToolRunParams,
    TurnParams,
    TurnResult,
)
from turnfold_server.service.call import Call
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.ledger import RecordTransaction, despite_conflicts
from turnfold_server.service.resources import Resources


class TurnCall(Call):
    _params: TurnParams
    _nudged: Nudged

    def __init__(self, resources: Resources, conversation: Conversation, params: TurnParams) -> None:
        super().__init__(resources, conversation, params)
        check_settings(params.kernel)
        self._texts = Texts(params.kernel.texts, "kernel.texts")

    async def process(self) -> TurnResult:
        fields = await self._served()
        return TurnResult(**fields, nudge=self._nudged.nudge, state=self._nudged.state.record.kernel.state)

    def stand(self) -> CallState:
        last, path = self._conversation.last, self._ledger.transcript_path
        return open_turn(super().stand(), last, self._params, self._texts, path)

    def _propose(self, standing: CallState) -> Proposal | Notice | None:
        is_asked_for = self._params.force or standing.refused is not None
        return super()._propose(standing) if self._params.backstop or is_asked_for else None

    async def _finish(self, standing: CallState, decision: Decision) -> tuple[CallState, Decision]:
        path = self._ledger.transcript_path
        self._nudged = await to_thread.run_sync(close_turn, standing, decision, self._params, self._texts, path)
        return self._nudged.state, self._nudged.decision


class ToolRun:
    """One of the model's tools, on the last history processed and with that call's settings."""

    def __init__(self, resources: Resources, conversation: Conversation, params: ToolRunParams) -> None:
        self._params, last = params, conversation.last_params
        self._ledger = RecordTransaction(resources, conversation, params.session_key)
        self._call = Call(resources, conversation, last) if last else None
        self._settings = last.kernel if isinstance(last, TurnParams) else KernelSettings()
        self.texts = conversation.texts(params.texts)

    async def compress(self, wanted: Sequence[CompressRange] | Unreadable) -> CompressResult:
        if self._call is None and isinstance(wanted, Unreadable):
            return await despite_conflicts(lambda: self._refuse_without_history(wanted))
        return await despite_conflicts(lambda: self._compress(wanted))

    async def survey(self) -> tuple[CallState, Ranges]:
        """The refs that the model is about to be shown are saved, so that they keep their meaning."""

        async def attempt() -> tuple[CallState, Ranges]:
            standing, ranges = await to_thread.run_sync(self._stand)
            await self._held.commit(with_memory(standing, standing.record.kernel.keeping(ranges.refs)), None)
            return standing, ranges

        return await despite_conflicts(attempt)

    @property
    def _held(self) -> Call:
        if self._call is None:
            raise TurnfoldError(ErrorCode.HISTORY_NOT_HELD, "No history is held. Send it with `kernel/processTurn`.")
        return self._call

    def _stand(self) -> tuple[CallState, Ranges]:
        standing = self._held.stand()
        standing = with_memory(standing, standing.record.kernel.overridden(self._params.state))
        return standing, ranges_of(standing, self._settings, self._ledger.transcript_path)

    async def _compress(self, wanted: Sequence[CompressRange] | Unreadable) -> CompressResult:
        texts, call_id = self.texts, self._params.tool_call_id

        def decide() -> tuple[CallState, Compressed]:
            standing, ranges = self._stand()
            if isinstance(wanted, Unreadable):
                return standing, refuse_unreadable(standing.record.kernel, str(wanted), ranges, texts, call_id)
            return standing, compress(standing, ranges, wanted, texts, call_id, self._ledger.transcript_path)

        standing, done = await to_thread.run_sync(decide)
        await self._held.commit(with_memory(standing, done.memory), done.served)
        return done.result

    async def _refuse_without_history(self, cause: Unreadable) -> CompressResult:
        record = await to_thread.run_sync(self._ledger.load)
        memory = record.kernel.overridden(self._params.state)
        done = refuse_unreadable(memory, str(cause), None, self.texts, self._params.tool_call_id)
        await self._ledger.commit(replace(record, kernel=done.memory))
        return done.result
