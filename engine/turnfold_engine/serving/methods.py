"""What the engine does for each method that makes a view or changes a record."""

from typing import Any

from msgspec.structs import asdict, replace

from turnfold_engine.base.kernel_memory import KernelMemory
from turnfold_engine.base.policy import Policy
from turnfold_engine.base.record import Record
from turnfold_engine.history.history import History, read_history
from turnfold_engine.metering.feedback import Feedback
from turnfold_engine.model_text.kernel_texts import Texts
from turnfold_engine.plans.matching import Match, best_match, match
from turnfold_engine.plans.render import View, render
from turnfold_engine.plans.snapshot import from_snapshot, to_snapshot
from turnfold_engine.pruning.edits.adapt import adapt, attachment_key_changed
from turnfold_engine.pruning.handover import cut_warnings, handover_text, propose_cut
from turnfold_engine.pruning.kernel import compression
from turnfold_engine.pruning.kernel.ranges import Ranges
from turnfold_engine.pruning.kernel.repair import Unreadable, compress_ranges
from turnfold_engine.pruning.kernel.turn import check_settings, close_turn, open_turn, status_text
from turnfold_engine.pruning.ladder.replay_or_plan import CallState, Decision, propose
from turnfold_engine.serving.cache import HeldView, ViewCache
from turnfold_engine.serving.operation import Done, Operation, Steps, Update
from turnfold_engine.serving.recording import Cause
from turnfold_engine.serving.results import damage_warnings, delta, stage_savings, view_result
from turnfold_engine.serving.setup import Setup
from turnfold_protocol import kernel as wire
from turnfold_protocol.compact import (
    HandoverResult,
    PlanResult,
    ProcessParams,
    ProcessResult,
    Rejection,
    ReplayParams,
    ReplayResult,
)
from turnfold_protocol.errors import ErrorCode, TurnfoldError, invalid_params


def process(operation: Operation[Any], params: ProcessParams) -> Steps[Done[ProcessResult]]:
    state = yield from operation.assess_request(params)
    decision = yield from operation.decide(state, params, propose)
    return _serve(operation, params, state, decision, wire.KernelSettings())


def preview(operation: Operation[Any], params: ProcessParams) -> Steps[Done[PlanResult]]:
    """Decides as `process` does, lists what that needed, and gives nothing to store."""
    state = yield from operation.assess_request(params)
    decision = yield from operation.decide(state, params, propose, lists_jobs=True)
    result = PlanResult(
        **asdict(view_result(params, state, decision, operation.base)),
        stages=stage_savings(state, decision),
        summary_jobs=operation.summaries_missing,
        attachment_jobs=[each.info for each in operation.files_stored],
    )
    return Done(result)


def handover(operation: Operation[Any], params: ProcessParams) -> Steps[Done[HandoverResult]]:
    """Archives what the host is about to cut. The plans stay as they are."""
    state = yield from operation.assess_request(replace(params, ephemeral=True))
    decision = yield from operation.decide(state, params, lambda *_: propose_cut(state))
    cut, before = decision.served, state.budget.scale.real(state.served.history.tokens_from(0))
    result = HandoverResult(summary="", first_kept_index=0, tokens_before=before, warnings=state.warnings)
    update = operation.update(state, cut, originals=decision.originals)
    if cut.plan is not state.served.plan:
        summary, record = handover_text(cut, operation.record)
        warnings, update = state.warnings + cut_warnings(cut), update._replace(record=record)
        result = replace(result, summary=summary, first_kept_index=cut.plan.tail, warnings=warnings)
    return Done(result, update)


def process_turn(operation: Operation[Any], params: wire.TurnParams) -> Steps[Done[wire.TurnResult]]:
    check_settings(params.kernel)
    texts, last = Texts(params.kernel.texts, "kernel.texts"), operation.cache.last
    state = yield from operation.assess_request(params)
    state = open_turn(state, last.served if last else None, params, texts)
    may_plan = params.backstop or params.force or state.refused is not None
    backstop = propose if may_plan else lambda state, link: None
    decision = yield from operation.decide(state, params, backstop)
    memory, served, nudge = close_turn(state, decision.served, params, texts, is_planned=bool(decision.reason))
    done = _serve(operation, params, _with_memory(state, memory), decision._replace(served=served), params.kernel)
    return Done(wire.TurnResult(**asdict(done.result), nudge=nudge, state=memory.state), done.update, done.view)


def compress(
    operation: Operation[Any], params: wire.CompressParams | wire.CallToolParams
) -> Steps[Done[wire.CompressResult]]:
    yield from ()  # The history is held and priced already, so nothing more is needed.
    texts, call_id = operation.cache.texts(params.texts), params.tool_call_id
    held = operation.cache.for_tool(params.revision, operation.record)
    try:
        wanted = params.ranges if isinstance(params, wire.CompressParams) else compress_ranges(params.arguments)
    except Unreadable as cause:
        memory = operation.record.kernel.overridden(params.state)
        ranges = _ranges_of(operation, params, held)[1] if held else None
        done = compression.reject_unreadable(memory, str(cause), ranges, texts, call_id)
        return Done(done.result, Update(replace(operation.record, kernel=done.memory)))
    state, ranges = _ranges_of(operation, params, held)
    done = compression.compress(state, ranges, wanted, texts, call_id)
    saved = state.served.view.tokens - (done.served or state.served).view.tokens
    plan_cause = Cause("compress", {"compress": saved}, otherwise="compress")
    return Done(done.result, operation.update(_with_memory(state, done.memory), done.served, plan_cause))


def context_status(operation: Operation[Any], params: wire.CallToolParams) -> Steps[Done[wire.CallToolResult]]:
    """The refs that the model is about to be shown are saved, so that they keep their meaning."""
    yield from ()
    state, ranges = _ranges_of(operation, params, operation.cache.for_tool(params.revision, operation.record))
    text = status_text(state, ranges, operation.cache.texts(params.texts))
    result = wire.CallToolResult(text=text, is_error=False, warnings=[])
    return Done(result, operation.update(_with_memory(state, state.record.kernel.keeping(ranges.refs)), None))


def _serve(
    operation: Operation[Any], params: ProcessParams, state: CallState, decision: Decision, kernel: wire.KernelSettings
) -> Done[ProcessResult]:
    served, cause = decision.served, Cause(decision.reason, decision.savings, decision.edited_by)
    revision, update = str(served.revision), operation.update(state, served, cause, decision.originals)
    result = ProcessResult(
        **asdict(view_result(params, state, decision, operation.base)),
        revision=revision,
        snapshot=to_snapshot(served.plan) if params.return_snapshot and not served.plan.is_empty else None,
    )
    record = update.record or state.record
    view = HeldView(revision, served, state.options, kernel, params.bypass_summaries, record, decision.failed_attempt)
    return Done(result, update, view)


def _ranges_of(
    operation: Operation[Any], params: wire.ToolRunParams, held: HeldView | None
) -> tuple[CallState, Ranges]:
    if held is None:
        raise TurnfoldError(ErrorCode.HISTORY_NOT_HELD, "No history is held. Send it with `kernel/processTurn`.")
    state = operation.assess(held.options, held.stated_bypass, held.served.history, Feedback())
    state = _with_memory(state, state.record.kernel.overridden(params.state))
    refs, _ = state.record.kernel.refs.numbered(state.served.history.digests)
    return state, Ranges(state.served.draft(state.options), refs, held.kernel, state.budget)


def _with_memory(state: CallState, memory: KernelMemory) -> CallState:
    return state._replace(record=replace(state.record, kernel=memory))


def replay(params: ReplayParams, setup: Setup, cache: ViewCache, record: Record, bypass: bool | None) -> ReplayResult:
    """It never plans, so it needs no operation. `bypass` is what `compact/configure` last said."""
    raws = list(map(bytes, params.messages))
    history = read_history(setup.reader(params.format, params), cache.closest(raws), 0, raws)
    warnings = damage_warnings(history)
    if params.snapshot is not None:
        found = match(from_snapshot(params.snapshot), history)
    elif params.session_key is not None:
        found = best_match(record.plans, history)
        if not record.plans or (found.shared and found.plan.is_empty):
            return ReplayResult(outcome="rejected", reason="no-plan", warnings=warnings)
    else:
        raise invalid_params("sessionKey", "Expected `sessionKey` or `snapshot`")

    unstated = found.plan.policy if bypass is None else replace(found.plan.policy, bypass_summaries=bypass)
    view = _replayed_view(found, history, setup.policy(params, unstated), allow_regrown=params.allow_regrown)
    if isinstance(view, str):
        return ReplayResult(outcome="rejected", reason=view, warnings=warnings)
    whole = delta(None, view)
    return ReplayResult(outcome="replayed", warnings=warnings, messages=whole.messages, origins=whole.origins)


def _replayed_view(found: Match, history: History, policy: Policy, *, allow_regrown: bool) -> View | Rejection:
    stored = found.plan
    edited = max([*stored.edits, *(max(note.end - 1, note.at or 0) for note in stored.notes)], default=-1)
    if not found.shared or found.is_too_late or found.shared < stored.tail or edited >= history.starts[found.shared]:
        return "prefix-changed"
    if attachment_key_changed(stored.policy, policy):
        return "policy-changed"
    adapted = adapt(found, history, policy)
    if adapted.reason == "summaries-bypassed":
        return "summaries-bypassed"
    if adapted.reason and all(note.at is not None for note in stored.notes):
        return "prefix-changed" if adapted.reason == "prefix-changed" else "policy-changed"
    view = render(history, adapted.plan)
    is_regrown = view.tokens > stored.trigger and len(history.messages) > stored.length
    return "regrown" if is_regrown and not allow_regrown else view
