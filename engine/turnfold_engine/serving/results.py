"""Puts a decision into the protocol's types."""

from itertools import compress, count
from operator import ne

from msgspec import Raw

from turnfold_engine.history.history import History
from turnfold_engine.plans.render import View
from turnfold_engine.pruning.ladder.replay_or_plan import CallState, Decision, Served
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import Delta, Outcome, PlanReport, ProcessParams, StageSaving, Tokens, ViewResult

_VIOLATIONS_NAMED = 5


def view_result(params: ProcessParams, state: CallState, decision: Decision, base: Served | None) -> ViewResult:
    history, plan, view = decision.served
    budget, real = state.budget, state.budget.scale.real
    target = max(budget.target, plan.target if plan.trigger == budget.trigger else 0)
    too_large, changes, report = _too_large(state, view), delta(base.view if base else None, view), None
    if decision.reason and not plan.is_empty:
        report = PlanReport(
            reason=decision.reason,
            stages=stage_savings(state, decision),
            first_changed_index=history.index_of(decision.first_changed),
            raw_tail_index=plan.tail,
            transcript_path=plan.transcript_path,
        )
    before = real(history.tokens_from(0))
    return ViewResult(
        outcome=_outcome(decision),
        tokens=Tokens(before=before, after=real(view.tokens), trigger=real(budget.trigger), target=real(target)),
        fits=not too_large,
        needs_native_compaction=bool(too_large) or (params.force and view.tokens > target),
        warnings=[*damage_warnings(history), *state.warnings, *decision.warnings, *too_large],
        messages=None if base else changes.messages,
        origins=None if base else changes.origins,
        delta=changes if base else None,
        plan=report,
        retry=(state.refused is not None and view.tokens < state.refused) if params.overflow_error else None,
    )


def stage_savings(state: CallState, decision: Decision) -> list[StageSaving]:
    slope = state.budget.scale.slope
    return [StageSaving(name=name, saved_tokens=round(saved * slope)) for name, saved in decision.savings.items()]


def delta(base: View | None, view: View) -> Delta:
    """With no base, the delta is the whole view."""
    old, new = base.messages if base else [], view.messages
    keep = next(compress(count(), map(ne, old, new)), min(len(old), len(new)))
    added = new[keep:]
    return Delta(keep=keep, messages=[Raw(each.raw) for each in added], origins=[each.origin for each in added])


def damage_warnings(history: History) -> list[Notice]:
    warnings = []
    if violations := history.violations:
        latest = violations[-_VIOLATIONS_NAMED:]
        named = "; ".join(f"message {each.message_index}: {each.rule} ({each.detail})" for each in latest)
        message = f"The history breaks the provider's rules in {len(violations)} place(s). The latest: {named}"
        warnings.append(Notice(code="history-damaged", message=message))
    if history.mended:
        message = f"Message {history.mended[-1]} has an unpaired surrogate, which was read as U+FFFD."
        warnings.append(Notice(code="surrogate-mended", message=message))
    return warnings


def _outcome(decision: Decision) -> Outcome:
    history, plan, _ = decision.served
    if plan.is_empty:
        # A host may take `unchanged` at its word, and send a surrogate that the provider refuses.
        return "replayed" if history.mended else "unchanged"
    return "planned" if decision.reason else "replayed"


def _too_large(state: CallState, view: View) -> list[Notice]:
    budget, max_bytes, window = state.budget, state.options.policy.max_bytes, state.options.window
    if view.tokens > budget.fit:
        size, safe = budget.scale.real(view.tokens), min(window.room, budget.scale.real(budget.fit))
        overhead = f", {window.overhead} of them overhead" if window.overhead else ""
        room = f"the room is {window.room}, of which {safe} can safely be filled"
        problem = f"The view is {size} tokens{overhead}; {room}."
    elif max_bytes and view.bytes > max_bytes:
        source = "the provider's limit" if max_bytes == state.options.policy.size_limits.bytes else "`maxBytes`"
        problem = f"The view is {view.bytes} bytes; {source} is {max_bytes}."
    else:
        return []
    return [Notice(code="does-not-fit", message=f"{problem} The stages allowed cannot remove enough.")]
