"""A decision in the words of the wire."""

from typing import Any

from msgspec import Raw

from turnfold_engine.history.history import History
from turnfold_engine.plans.render import View, ViewMessage
from turnfold_engine.pruning.ladder.replay_or_plan import CallState, Decision, Served
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import Delta, Outcome, PlanReport, StageSaving, Tokens

_VIOLATIONS_NAMED = 5


def view_fields(state: CallState, decision: Decision, base: Served | None) -> dict[str, Any]:
    """The fields of a `ViewResult`."""
    history, plan, view = decision.served
    budget, params = state.budget, state.params
    real = budget.scale.real
    target = max(budget.target, plan.target if plan.trigger == budget.trigger else 0)
    too_large = _too_large(state, view)
    fields: dict[str, Any] = {
        "outcome": _outcome(decision),
        "tokens": Tokens(
            before=real(history.tokens_from(0)),
            after=real(view.tokens),
            trigger=real(budget.trigger),
            target=real(target),
        ),
        "fits": not too_large,
        "needs_native_compaction": bool(too_large) or (params.force and view.tokens > target),
        "warnings": [*damage_warnings(history), *state.warnings, *decision.warnings, *too_large],
    }
    if decision.reason and not plan.is_empty:
        fields["plan"] = PlanReport(
            reason=decision.reason,
            stages=stage_savings(state, decision),
            first_changed_index=history.index_of(decision.first_changed),
            raw_tail_index=plan.tail,
            transcript_path=plan.transcript_path,
        )
    if params.overflow_error:
        fields["retry"] = state.refused is not None and view.tokens < state.refused
    return fields | ({"delta": _delta(base.view, view)} if base else listed(view.messages))


def stage_savings(state: CallState, decision: Decision) -> list[StageSaving]:
    slope = state.budget.scale.slope
    return [StageSaving(name=name, saved_tokens=round(saved * slope)) for name, saved in decision.savings.items()]


def listed(shown: list[ViewMessage]) -> dict[str, Any]:
    return {"messages": [Raw(each.raw) for each in shown], "origins": [each.origin for each in shown]}


def damage_warnings(history: History) -> list[Notice]:
    warnings = []
    if violations := history.violations:
        named = "; ".join(f"message {b.message_index}: {b.rule} ({b.detail})" for b in violations[-_VIOLATIONS_NAMED:])
        message = f"The history breaks the provider's rules in {len(violations)} place(s). The latest: {named}"
        warnings.append(Notice(code="history-damaged", message=message))
    if history.mended:
        message = f"Message {history.mended[-1]} has an unpaired surrogate, which was read as U+FFFD."
        warnings.append(Notice(code="surrogate-mended", message=message))
    return warnings


def _outcome(decision: Decision) -> Outcome:
    history, plan, _ = decision.served
    if plan.is_empty:  # a host may take `unchanged` at its word, and send a surrogate that the provider refuses
        return "replayed" if history.mended else "unchanged"
    return "planned" if decision.reason else "replayed"


def _delta(base: View, view: View) -> Delta:
    pairs = zip(base.messages, view.messages, strict=False)
    keep = next((at for at, (old, new) in enumerate(pairs) if old != new), min(len(base.messages), len(view.messages)))
    return Delta(keep=keep, **listed(view.messages[keep:]))


def _too_large(state: CallState, view: View) -> list[Notice]:
    budget, attachments = state.budget, state.policy.attachments
    room = state.params.context_limit - state.params.reserve_tokens
    if view.tokens > budget.fit:
        size, safe = budget.scale.real(view.tokens), min(room, budget.scale.real(budget.fit))
        overhead = f", {tokens} of them overhead" if (tokens := state.params.overhead_tokens) else ""
        problem = f"The view is {size} tokens{overhead}; the room is {room}, of which {safe} can safely be filled."
    elif attachments and attachments.max_bytes and view.bytes > attachments.max_bytes:
        problem = f"The view is {view.bytes} bytes; `maxBytes` is {attachments.max_bytes}."
    else:
        return []
    return [Notice(code="does-not-fit", message=f"{problem} The stages allowed cannot remove enough.")]
