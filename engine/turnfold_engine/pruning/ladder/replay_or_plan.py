"""Replay or plan: the one decision behind every view. The file reads in the order of the work.

1. `assess` finds the stored plan that suits the history, and the budget.
2. `propose` runs the ladder (`run.py`), if `_reason_to_plan` has a reason and the plan is worth its cache miss.
3. `conclude` turns a proposal into a plan. With no proposal, `keep` replays the stored one.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from turnfold_engine.base.originals import Original
from turnfold_engine.base.plan import NO_PLAN, Plan
from turnfold_engine.base.record import Record
from turnfold_engine.history.history import History
from turnfold_engine.metering.budget import Budget, budget_of
from turnfold_engine.metering.feedback import Candidates, Feedback, Revision, learn
from turnfold_engine.metering.paying import has_paid, within_costs
from turnfold_engine.plans.matching import Match, covering
from turnfold_engine.plans.render import View, render
from turnfold_engine.plans.shifting import find_plan
from turnfold_engine.plans.sizes import images_shown, note_tokens
from turnfold_engine.plans.snapshot import with_id
from turnfold_engine.pruning.edits import consequences
from turnfold_engine.pruning.edits.adapt import Adapted, adapt, attachment_key_changed
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.ladder.floor import FailedAttempt, floor_tokens, prunable_tokens
from turnfold_engine.pruning.ladder.run import run_ladder
from turnfold_engine.pruning.ladder.stage import Limits, Link, Options, Stage, StageContext
from turnfold_engine.pruning.ladder.summaries import SummaryJob, apply_summary
from turnfold_engine.pruning.ladder.tuning import TUNING
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import PlanReason

_ROUTINE = ("trigger", "cache-expired")  # A plan for one of these reasons is made only if it is worth making.
_STRIPPED = Notice(
    code="reasoning-stripped",
    message="An open tool round had to lose its bound reasoning, which the provider also requires. "
    "If the request is refused, send it once with thinking off.",
)


class Served(NamedTuple):
    """A history, a plan, and the view that they give."""

    history: History
    plan: Plan
    view: View

    @property
    def revision(self) -> Revision:
        return Revision(self.history.raw_digest(len(self.history.messages)).hex(), self.plan.id, self.view.tokens)

    def draft(self, options: Options) -> Draft:
        return Draft(self.history, options.policy, self.plan, options.transcript_path, options.issued)


class CallState(NamedTuple):
    """Where a call stands before any new pruning."""

    options: Options
    record: Record  # It includes what this call's feedback taught.
    stored: Match
    adapted: Adapted
    served: Served  # This is the history under the adapted plan.
    budget: Budget
    refused: int | None  # The size of the view that the provider refused as too large.
    warnings: list[Notice]
    failed_attempt: FailedAttempt | None = None  # The last that this process made.


class Proposal(NamedTuple):
    """A plan that lacks only its model summaries."""

    reason: PlanReason
    draft: Draft
    limits: Limits


Declined: TypeAlias = Notice | FailedAttempt | None  # A notice says why a plan was put off.


class Decision(NamedTuple):
    served: Served
    reason: PlanReason | None  # It is None when no plan was made.
    savings: Mapping[str, int]
    first_changed: int  # The position of the first part that shows differently.
    warnings: list[Notice]
    edited_by: Mapping[int, str] = {}  # The stage that made each new edit, by position.
    failed_attempt: FailedAttempt | None = None
    originals: Sequence[Original] = ()  # Texts of Turnfold's own that the view cites.


def assess(options: Options, history: History, record: Record, feedback: Feedback, held: Sequence[Served]) -> CallState:
    """`held` has this process's recent views, the latest first. Nothing depends on its being complete."""
    tokenizer = history.reader.tokenizer
    calibration = record.calibration.on(tokenizer.name, options.window.model)
    options = options._replace(policy=replace(options.policy, size_limits=calibration.size_limits), issued=record.plans)
    stored = find_plan(record.plans, history)
    adapted = _plan_in_force(stored, history, record, options)
    if adapted.plan is NO_PLAN and options.policy.prefix_key is not None:
        record = replace(record, prefix_key=options.policy.prefix_key)
    served = Served(history, adapted.plan, render(history, adapted.plan, held[0].view if held else None))

    # A view under another plan is out of date, unless the stored plan was never the one that the model saw.
    is_any_plan = options.ephemeral or stored.plan.unseen
    current = [each for each in held if is_any_plan or each.plan.id in (stored.plan.id, adapted.plan.id)]
    sizes = [(each.history, each.view.tokens) for each in current]
    images, size = (images_shown(history, adapted.plan.edits), served.view.bytes) if feedback.refusal else (0, 0)
    views = Candidates(history, served.revision, adapted.plan.length, sizes, images, size)
    learnt = learn(calibration, feedback, views, options.window)
    options = options._replace(policy=replace(options.policy, size_limits=learnt.lasting.size_limits))
    budget = budget_of(options.window, learnt.for_this_call, tokenizer, served.view.tokens)
    budget = within_costs(budget, options.window, history, served.view.planned_tokens)
    record = replace(record, calibration=learnt.lasting)
    if served.plan.edits and consequences.pointers_from(history, first := history.starts[served.plan.length]):
        draft = served.draft(options)
        consequences.resolve_pointers(draft, first, min(budget.trigger - draft.size, budget.target))
        if draft.edits != served.plan.edits:
            consequences.void_bound_reasoning(served.plan, draft, served.plan.transcript_path)
            served = finish_plan(served.plan, draft, transcribed=len(history.messages))
    return CallState(options, record, stored, adapted, served, budget, learnt.refused, learnt.warnings)


def _plan_in_force(stored: Match, history: History, record: Record, options: Options) -> Adapted:
    policy = options.policy
    if stored.shared:
        adapted = adapt(stored, history, policy)
        # An empty plan is kept only to stand in for another, whose edits would otherwise come back.
        if not adapted.plan.is_empty or adapted.reason or stored.shared >= stored.plan.length:
            return adapted
    if policy.bound and record.prefix_key not in (None, policy.prefix_key):
        unplanned = Plan(policy=replace(policy, prefix_key=record.prefix_key), transcript_path=options.transcript_path)
        if (adapted := adapt(Match(unplanned, 0), history, policy)).reason:
            return adapted
    return Adapted(NO_PLAN)


def propose(state: CallState, link: Link) -> Proposal | Declined:
    """New pruning, if it is due and worth its cache miss."""
    if (reason := _reason_to_plan(state)) is None:
        return None
    _, plan, view = state.served
    options, budget, path = state.options, state.budget, state.options.transcript_path
    start = draft_without_nudges(state)
    is_optional = reason in _ROUTINE and view.tokens <= budget.fit
    if is_optional and options.policy.bound and options.policy.required and consequences.open_round_reasoning(start):
        message = "The view fits, so pruning waits for the end of a tool round with bound reasoning."
        return Notice(code="plan-deferred", message=message)
    if reason == "trigger" and _cannot_fit(state, start):
        return None

    draft, limits, _ = _run_within_bytes(start, budget, options.stages, link)
    if (draft.edits, draft.notes) == (start.edits, start.notes) and view.tokens <= budget.fit:
        return None
    if consequences.first_change(plan, draft, path) is None:
        return _failed_attempt(state, start, draft)
    draft.stage = "pointers"
    spare = min(budget.trigger - draft.size, budget.target) // 2
    consequences.resolve_pointers(draft, draft.history.turn_start(limits.tail), spare)
    draft.stage = "citations"
    consequences.renumber_citations(plan, draft)
    draft.stage = "reasoning"
    consequences.void_bound_reasoning(plan, draft, path)
    # A view that is still too large would be nudged again, so removing its nudges saves nothing.
    before = start.size if draft.size > budget.fit else max(start.size, view.tokens)
    saves_little = before - draft.size < _least_saving(budget)
    is_routine = reason in _ROUTINE or (reason == "bytes" and not _helps_with_bytes(start, draft))
    if is_routine and saves_little and (view.tokens <= budget.fit or draft.size > budget.fit):
        return _failed_attempt(state, start, draft)
    return Proposal(reason, draft, limits)


def draft_without_nudges(state: CallState) -> Draft:
    """The start of a new plan, which makes every earlier nudge out of date."""
    draft = state.served.draft(state.options)
    draft.replace_notes([note for note in draft.notes if note.kind == "nudge"], [])
    return draft


def _least_saving(budget: Budget) -> float:
    return TUNING.least_saving * min(budget.fit, budget.trigger / 0.85)


def _reason_to_plan(state: CallState) -> PlanReason | None:
    history, plan, view = state.served
    budget, policy = state.budget, state.options.policy
    if not history.turns:
        return None
    if state.refused is not None:
        return "overflow"
    if state.options.force:
        return "forced"
    if state.adapted.reason == "summaries-bypassed":
        return "summaries-bypassed"
    if plan.digests and attachment_key_changed(state.stored.plan.policy, policy):
        return "policy-changed"
    if any(note.handle and not note.made_at and note.kind != "block" for note in plan.notes):
        return "policy-changed"
    if policy.max_bytes and view.bytes > policy.max_bytes:
        return "bytes"
    if policy.size_limits.images and images_shown(history, plan.edits) > policy.size_limits.images:
        return "bytes"
    # A nudge that was written for this very history did not count the first time, so it must not on a retry.
    nudges = [note for note in plan.notes[-1:] if note.kind == "nudge" and plan.length == len(history.messages)]
    if view.tokens - sum(note_tokens(history, note) for note in nudges) < budget.trigger and view.tokens <= budget.fit:
        # With a cold cache, a plan costs no extra miss. It still removes things, so the next one must be halfway due.
        halfway = (max(plan.target, budget.target) + budget.trigger) / 2
        if state.options.cache_expired and view.tokens >= halfway and not _has_little_to_save(state):
            return "cache-expired"
        is_new = history.turns[-1].role == "user"
        return "trigger" if has_paid(budget, history, plan.length, view.planned_tokens, is_new_request=is_new) else None
    return state.adapted.reason or (None if _has_little_to_save(state) else "trigger")


def _has_little_to_save(state: CallState) -> bool:
    """Whether the view fits and its plan has already gone about as deep as a new one could."""
    history, plan, view = state.served
    budget, least = state.budget, _least_saving(state.budget)
    if view.tokens > budget.fit:
        return False
    if plan is state.stored.plan and plan.length == len(history.messages) and plan.trigger == budget.trigger:
        return True
    # A target is never above its trigger. Where it is that high, only the plan's own size says how far it could go.
    floor = view.planned_tokens if plan.target == plan.trigger else plan.target
    return abs(plan.trigger - budget.trigger) < least and view.tokens - floor < least


def _cannot_fit(state: CallState, start: Draft) -> bool:
    """Whether no plan could make the view fit, or save enough to be worth a cache miss."""
    history, plan, view = state.served
    budget, least = state.budget, _least_saving(state.budget)
    if view.tokens <= budget.fit or not all(stage.keeps_floor for stage in state.options.stages):
        return False
    if state.failed_attempt and state.failed_attempt.would_repeat(start, _stage_names(state), budget.fit, least):
        return True
    # A plan that did not fit has already pruned all that it could before its tail.
    is_exhausted = view.planned_tokens > budget.fit and plan.target and abs(plan.trigger - budget.trigger) < least
    unpruned = history.starts[plan.tail] if is_exhausted else 0
    return prunable_tokens(start, unpruned) < least and floor_tokens(start) > budget.fit


def _failed_attempt(state: CallState, start: Draft, result: Draft) -> FailedAttempt | None:
    fit = state.budget.fit
    return FailedAttempt(start, _stage_names(state), fit, start.size - result.size) if result.size > fit else None


def _stage_names(state: CallState) -> list[str]:
    return [stage.name for stage in state.options.stages]


def _run_within_bytes(start: Draft, budget: Budget, stages: Sequence[Stage], link: Link) -> StageContext:
    """Where links alone do not meet `maxBytes`, the text is pruned as if the window were smaller."""
    ladder = run_ladder(start, budget, stages, link)
    if (share := _share_of_max_bytes(ladder.draft)) <= 1:
        return ladder
    fit = min(budget.fit, int(ladder.draft.size / share))
    target = min(budget.target, fit * budget.nominal // budget.fit)
    trigger, recent = min(budget.trigger, fit), min(budget.recent_tools, target)
    smaller = budget._replace(fit=fit, trigger=trigger, target=target, nominal=target, recent_tools=recent)
    trial = run_ladder(start, smaller, stages, link)
    return trial if _share_of_max_bytes(trial.draft) <= 1 else ladder


def _share_of_max_bytes(draft: Draft) -> float:
    most = draft.policy.max_bytes
    return finish_plan(NO_PLAN, draft).view.bytes / most if most else 0


def _helps_with_bytes(start: Draft, draft: Draft) -> bool:
    moves_files = any(at in draft.edits and at not in start.edits for at in draft.history.attachments)
    return moves_files or 0 < _share_of_max_bytes(draft) <= 1


def keep(state: CallState, declined: Declined) -> Decision:
    """Replays the plan in force, as it was stored or as it had to be adapted."""
    warnings = [declined] if isinstance(declined, Notice) else open_round_warnings(state, state.served.plan)
    failed_attempt = declined if isinstance(declined, FailedAttempt) else state.failed_attempt
    reason, first_changed = state.adapted.reason, state.adapted.first_change or 0
    return Decision(state.served, reason, {}, first_changed, warnings, failed_attempt=failed_attempt)


def conclude(state: CallState, proposal: Proposal, jobs: list[SummaryJob], texts: Mapping[str, str]) -> Decision:
    """Makes the plan. Each summary in `texts` takes the place of its job's outline."""
    history, earlier, _ = state.served
    draft, limits, path = proposal.draft.copy(), proposal.limits, state.options.transcript_path
    for job in jobs:
        apply_summary(draft, job, texts.get(job.key, ""))
    savings = draft.savings
    served = finish_plan(
        earlier,
        draft,
        tail=history.index_of(history.turn_start(limits.tail)),
        stages=tuple(dict.fromkeys([*earlier.stages, *(name for name, saved in savings.items() if saved > 0)])),
        transcript_path=path,
        transcribed=len(history.messages),
        trigger=state.budget.trigger,
        target=min(limits.target - limits.excess + draft.overrun, state.budget.trigger),
    )
    changes = (state.adapted.first_change, consequences.first_change(earlier, draft, path))
    first = min((at for at in changes if at is not None), default=0)
    by_stage = {name: savings[name] for name in dict.fromkeys([*_stage_names(state), *savings]) if savings[name]}
    warnings = open_round_warnings(state, served.plan)
    return Decision(served, proposal.reason, by_stage, first, warnings, draft.edited_by, None, draft.originals)


def finish_plan(earlier: Plan, draft: Draft, **changes: Any) -> Served:
    """Turns a draft into the plan for its whole history, and renders it."""
    history, length = draft.history, len(draft.history.messages)
    last_step = next((turn for turn in reversed(history.turns) if turn.role == "step"), None)
    reached = [last_step.end - 1 if last_step else 0, *(note.end for note in draft.notes if note.handle)]
    # Its results may yet be reworded. Another reply in its place is another branch, unless its calls were running.
    replied = history.index_of(last_step.start) + (not last_step.unpaired_ids) if last_step else 1
    made = replace(
        covering(earlier, history, length),
        settled=max(1, replied, history.index_of(max(reached))),
        lineage=(*earlier.lineage, earlier.length) if 0 < earlier.length < length else earlier.lineage,
        ledger=draft.ledger,
        policy=draft.policy,
        edits=draft.share_edits(),
        notes=tuple(draft.notes),
    )
    plan = with_id(replace(made, **changes))
    return Served(history, plan, render(history, plan))


def open_round_warnings(state: CallState, plan: Plan) -> list[Notice]:
    policy, history, earlier = state.options.policy, state.served.history, state.stored.plan
    if not (policy.bound and policy.required) or plan is earlier:
        return []
    edits = {at: edit for at, edit in earlier.edits.items() if at < len(history.parts)}
    before = Draft(history, policy, Plan(edits=edits), "")
    return [_STRIPPED] if any(at in plan.edits for at in consequences.open_round_reasoning(before)) else []
