"""Replay or plan: the one decision behind every view."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from turnfold_engine.counting.budget import Budget
from turnfold_engine.editing.binding import first_change, open_round_reasoning, void_bound_reasoning
from turnfold_engine.editing.draft import Draft
from turnfold_engine.ladder.planner import Climbed, climb_ladder
from turnfold_engine.ladder.stage import Link, Stage
from turnfold_engine.ladder.summaries import SummaryJob, apply_summaries, summary_jobs
from turnfold_engine.plans.adapting import attachment_key_changed
from turnfold_engine.plans.plan import NO_PLAN, Plan
from turnfold_engine.reading.message import Attachment
from turnfold_engine.standing import Served, Standing, draft_of, seal
from turnfold_engine.weights import note_tokens
from turnfold_engine.wording import is_stub
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import PlanReason

_LEAST_SAVING = 0.1  # of the room; less is not worth a cache miss

_DEFERRED = Notice(
    code="plan-deferred", message="The view fits, so pruning waits for the end of a tool round with bound reasoning."
)
_STRIPPED = Notice(
    code="reasoning-stripped",
    message="An open tool round had to lose its bound reasoning, which the provider also requires. "
    "If the request is refused, send it once with thinking off.",
)


class Proposal(NamedTuple):
    """A plan that lacks only its model summaries."""

    reason: PlanReason
    climbed: Climbed
    transcript_path: str


class Decision(NamedTuple):
    served: Served
    reason: PlanReason | None  # None when no plan was made
    savings: Mapping[str, int]
    first_changed: int  # a position
    warnings: list[Notice]


def propose(standing: Standing, stages: Sequence[Stage], link: Link, transcript_path: str) -> Proposal | Notice | None:
    """New pruning, if it is due and worth its cache miss. A notice says why it was put off."""
    if (reason := _reason(standing)) is None:
        return None
    _, plan, view = standing.served
    policy, budget = standing.policy, standing.budget
    start = draft_of(standing.served, policy, transcript_path)
    start.replace_notes([note for note in start.notes if note.kind == "nudge"], [])  # any plan makes them stale
    is_optional = reason == "trigger" and view.tokens <= budget.fit
    if is_optional and policy.bound and policy.required and open_round_reasoning(start):
        return _DEFERRED

    climbed = _climb_within_bytes(start, budget, stages, link)
    draft = climbed.draft
    if (draft.edits, draft.notes) == (start.edits, start.notes) and view.tokens <= budget.fit:
        return None
    if first_change(plan, draft, transcript_path) is None:
        return None
    climbed.savings["reasoning"] += void_bound_reasoning(plan, draft, transcript_path)
    # A view that is still too large would be nudged again, so there the nudges that go are no saving.
    before = start.size if draft.size > budget.fit else max(start.size, view.tokens)
    saves_little = before - draft.size < _LEAST_SAVING * budget.fit
    is_routine = reason == "trigger" or (reason == "bytes" and not _helps_with_bytes(start, draft))
    if is_routine and saves_little and (view.tokens <= budget.fit or draft.size > budget.fit):
        return None
    return Proposal(reason, climbed, transcript_path)


def attachment_jobs(standing: Standing, proposal: Proposal) -> list[Attachment]:
    """The files that must be stored before the proposal's new links can be shown."""
    draft = proposal.climbed.draft
    linked = {at for at, edit in draft.edits.items() if edit.action == "link" and not is_stub(edit.text)}
    linked.update(line.position for note in draft.notes for line in note.lasting if line.section == "link")
    fresh = (draft.history.attachments[at] for at in sorted(linked - standing.served.plan.edits.keys()))
    return list({each.info.id: each for each in fresh}.values())


def jobs_of(standing: Standing, proposal: Proposal) -> list[SummaryJob]:
    if not standing.params.summaries_allowed:
        return []
    return summary_jobs(standing.served.plan, proposal.climbed.draft, standing.budget, standing.params.summary_guidance)


def keep(standing: Standing, notice: Notice | None) -> Decision:
    """The plan in force stands, as it was stored or as it had to be adapted."""
    adapted = standing.adapted
    warnings = [notice] if notice else open_round_warnings(standing, standing.served.plan)
    return Decision(standing.served, adapted.reason, {}, adapted.first_change or 0, warnings)


def conclude(standing: Standing, proposal: Proposal, jobs: list[SummaryJob], texts: Mapping[str, str]) -> Decision:
    history, earlier, _ = standing.served
    draft, limits = proposal.climbed.draft.copy(), proposal.climbed.limits
    savings = Counter(proposal.climbed.savings)
    for job in jobs:
        before = draft.size
        apply_summaries(draft, [job], texts)
        savings["prefix-summary" if job.note.kind == "prefix" else "assistant-runs"] += before - draft.size
    served = seal(
        earlier,
        draft,
        tail=history.index_of(history.turn_start(limits.tail)),
        stages=tuple(dict.fromkeys([*earlier.stages, *+savings])),
        transcript_path=proposal.transcript_path,
        transcribed=len(history.messages),
        trigger=standing.budget.trigger,
        target=min(limits.target - limits.excess, standing.budget.trigger),
    )
    changes = (standing.adapted.first_change, first_change(earlier, draft, proposal.transcript_path))
    first = min((at for at in changes if at is not None), default=0)
    return Decision(
        served,
        proposal.reason,
        {name: saved for name, saved in savings.items() if saved},
        first,
        open_round_warnings(standing, served.plan),
    )


def _climb_within_bytes(start: Draft, budget: Budget, stages: Sequence[Stage], link: Link) -> Climbed:
    """Where links alone do not meet `maxBytes`, the text is pruned as if the window were smaller."""
    climbed = climb_ladder(start, budget, stages, link)
    if (share := _share_of_max_bytes(climbed.draft)) <= 1:
        return climbed
    fit = min(budget.fit, int(climbed.draft.size / share))
    target = min(budget.target, int(fit * budget.target_ratio))
    smaller = budget._replace(
        fit=fit, trigger=min(budget.trigger, fit), target=target, recent_tools=min(budget.recent_tools, target)
    )
    trial = climb_ladder(start, smaller, stages, link)
    return trial if _share_of_max_bytes(trial.draft) <= 1 else climbed


def _share_of_max_bytes(draft: Draft) -> float:
    most = draft.policy.attachments and draft.policy.attachments.max_bytes
    return seal(NO_PLAN, draft).view.bytes / most if most else 0


def _helps_with_bytes(start: Draft, draft: Draft) -> bool:
    moves_files = any(at in draft.edits and at not in start.edits for at in draft.history.attachments)
    return moves_files or _share_of_max_bytes(draft) <= 1


def _reason(standing: Standing) -> PlanReason | None:
    history, plan, view = standing.served
    budget, attachments = standing.budget, standing.policy.attachments
    if not history.turns:
        return None
    if standing.refused is not None:
        return "overflow"
    if standing.params.force:
        return "forced"
    if standing.adapted.reason == "summaries-bypassed":
        return "summaries-bypassed"
    if plan.digests and attachment_key_changed(standing.stored.plan.policy, standing.policy):
        return "policy-changed"
    if attachments and attachments.max_bytes and view.bytes > attachments.max_bytes:
        return "bytes"
    # A nudge that was written for this very history did not count the first time, so it must not on a retry.
    nudges = [note for note in plan.notes[-1:] if note.kind == "nudge" and plan.length == len(history.messages)]
    if view.tokens - sum(note_tokens(history, note) for note in nudges) < budget.trigger and view.tokens <= budget.fit:
        return None
    return standing.adapted.reason or (None if _is_settled(standing) else "trigger")


def _is_settled(standing: Standing) -> bool:
    """Whether the view fits and its plan has shown that there is little to save, so that the ladder need not run."""
    history, plan, view = standing.served
    budget, least = standing.budget, _LEAST_SAVING * standing.budget.fit
    if view.tokens > budget.fit:
        return False
    if plan is standing.stored.plan and plan.length == len(history.messages) and plan.trigger == budget.trigger:
        return True
    # A target is never above its trigger. Where it is that high, only the plan's own size says how far it could go.
    floor = view.planned_tokens if plan.target == plan.trigger else plan.target
    return abs(plan.trigger - budget.trigger) < least and view.tokens - floor < least


def open_round_warnings(standing: Standing, plan: Plan) -> list[Notice]:
    policy, history, earlier = standing.policy, standing.served.history, standing.stored.plan
    if not (policy.bound and policy.required) or plan is earlier:
        return []
    before = Draft(history, policy, {at: e for at, e in earlier.edits.items() if at < len(history.parts)}, (), "")
    return [_STRIPPED] if any(at in plan.edits for at in open_round_reasoning(before)) else []
