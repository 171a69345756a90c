"""Where a call stands before any new pruning: the plan in force, its view, and the budget."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import NO_PLAN, Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.base.record import Record
from turnfold_engine.history.history import History
from turnfold_engine.history.message import Attachment
from turnfold_engine.history.turns import Turn
from turnfold_engine.metering.budget import Budget, budget_of
from turnfold_engine.metering.feedback import Revision, is_lasting, learn_overflow, learn_usage
from turnfold_engine.metering.overflow import parse_overflow
from turnfold_engine.model_text.wording import is_stub
from turnfold_engine.plans.matching import Match, best_match
from turnfold_engine.plans.render import View, render
from turnfold_engine.plans.sizes import note_tokens
from turnfold_engine.plans.snapshot import with_id
from turnfold_engine.pruning.edits.adapt import Adapted, adapt, attachment_key_changed
from turnfold_engine.pruning.edits.bound_reasoning import first_change, open_round_reasoning, void_bound_reasoning
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.ladder.stage import Limits, Link, Stage, StageContext, Stages
from turnfold_engine.pruning.ladder.summaries import SummaryJob, apply_summaries, summary_jobs
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import PlanReason, ProcessParams
from turnfold_protocol.errors import invalid_params


class Served(NamedTuple):
    """A history and the view that was given for it."""

    history: History
    plan: Plan
    view: View

    @property
    def revision(self) -> Revision:
        return Revision(self.history.raw_digest(len(self.history.messages)).hex(), self.plan.id, self.view.tokens)


class CallState(NamedTuple):
    params: ProcessParams
    policy: Policy
    record: Record  # with what this call's usage taught
    stored: Match
    adapted: Adapted
    served: Served  # the history under the adapted plan
    budget: Budget
    refused: int | None  # the size of the view that the provider refused as too large
    warnings: list[Notice]


def draft_of(served: Served, policy: Policy, transcript_path: str) -> Draft:
    return Draft(served.history, policy, served.plan.edits, served.plan.notes, transcript_path)


def finish_plan(earlier: Plan, draft: Draft, **changes: Any) -> Served:
    """A draft as the plan for its whole history, and that plan's view."""
    history = draft.history
    made = replace(earlier, digests=history.digests, policy=draft.policy, edits=draft.edits, notes=tuple(draft.notes))
    plan = with_id(replace(made, **changes))
    return Served(history, plan, render(history, plan))


def assess(
    params: ProcessParams, policy: Policy, history: History, record: Record, last: Served | None, transcript_path: str
) -> CallState:
    stored = best_match(record.plans, history)
    adapted = _in_force(stored, history, policy, record, transcript_path)
    if adapted.plan is NO_PLAN and policy.prefix_key is not None:
        record = replace(record, prefix_key=policy.prefix_key)
    served = Served(history, adapted.plan, render(history, adapted.plan, last and last.view))

    warnings: list[Notice] = []
    calibration = record.calibration.on(history.reader.tokenizer.name, params.model)
    calibration = for_now = learn_usage(calibration, params, last and last.revision, served.revision, warnings)
    refused = None
    if params.overflow_error and (overflow := parse_overflow(params.overflow_error)):
        refused = (last or served).view.tokens
        for_now = learn_overflow(calibration, params, overflow, refused)
        calibration = for_now if is_lasting(overflow, refused, params) else calibration
    budget = budget_of(params, for_now, history.reader.tokenizer)
    record = replace(record, calibration=calibration)
    return CallState(params, policy, record, stored, adapted, served, budget, refused, warnings)


def _in_force(stored: Match, history: History, policy: Policy, record: Record, transcript_path: str) -> Adapted:
    if stored.shared:
        adapted = adapt(stored, history, policy)
        # An empty plan is kept only to stand in for another, whose edits would otherwise come back.
        if not adapted.plan.is_empty or adapted.reason or stored.shared >= stored.plan.length:
            return adapted
    if policy.bound and record.prefix_key not in (None, policy.prefix_key):
        unplanned = Plan(policy=replace(policy, prefix_key=record.prefix_key), transcript_path=transcript_path)
        if (adapted := adapt(Match(unplanned, 0), history, policy)).reason:
            return adapted
    return Adapted(NO_PLAN)


_LEAST_SAVING = 0.1  # of the room; less is not worth a cache miss

_DEFERRED = Notice(
    code="plan-deferred", message="The view fits, so pruning waits for the end of a tool round with bound reasoning."
)
_STRIPPED = Notice(
    code="reasoning-stripped",
    message="An open tool round had to lose its bound reasoning, which the provider also requires. "
    "If the request is refused, send it once with thinking off.",
)


class LadderResult(NamedTuple):
    draft: Draft
    limits: Limits
    savings: Counter[str]


class Proposal(NamedTuple):
    """A plan that lacks only its model summaries."""

    reason: PlanReason
    ladder: LadderResult
    transcript_path: str


class Decision(NamedTuple):
    served: Served
    reason: PlanReason | None  # None when no plan was made
    savings: Mapping[str, int]
    first_changed: int  # a position
    warnings: list[Notice]


def propose(state: CallState, stages: Sequence[Stage], link: Link, transcript_path: str) -> Proposal | Notice | None:
    """New pruning, if it is due and worth its cache miss. A notice says why it was put off."""
    if (reason := _reason(state)) is None:
        return None
    _, plan, view = state.served
    policy, budget = state.policy, state.budget
    start = draft_of(state.served, policy, transcript_path)
    start.replace_notes([note for note in start.notes if note.kind == "nudge"], [])  # any plan makes them stale
    is_optional = reason == "trigger" and view.tokens <= budget.fit
    if is_optional and policy.bound and policy.required and open_round_reasoning(start):
        return _DEFERRED

    ladder = _climb_within_bytes(start, budget, stages, link)
    draft = ladder.draft
    if (draft.edits, draft.notes) == (start.edits, start.notes) and view.tokens <= budget.fit:
        return None
    if first_change(plan, draft, transcript_path) is None:
        return None
    ladder.savings["reasoning"] += void_bound_reasoning(plan, draft, transcript_path)
    # A view that is still too large would be nudged again, so there the nudges that go are no saving.
    before = start.size if draft.size > budget.fit else max(start.size, view.tokens)
    saves_little = before - draft.size < _LEAST_SAVING * budget.fit
    is_routine = reason == "trigger" or (reason == "bytes" and not _helps_with_bytes(start, draft))
    if is_routine and saves_little and (view.tokens <= budget.fit or draft.size > budget.fit):
        return None
    return Proposal(reason, ladder, transcript_path)


def attachment_jobs(state: CallState, proposal: Proposal) -> list[Attachment]:
    """The files that must be stored before the proposal's new links can be shown."""
    draft = proposal.ladder.draft
    linked = {at for at, edit in draft.edits.items() if edit.action == "link" and not is_stub(edit.text)}
    linked.update(line.position for note in draft.notes for line in note.lasting if line.section == "link")
    fresh = (draft.history.attachments[at] for at in sorted(linked - state.served.plan.edits.keys()))
    return list({each.info.id: each for each in fresh}.values())


def jobs_of(state: CallState, proposal: Proposal) -> list[SummaryJob]:
    if not state.params.summaries_allowed:
        return []
    return summary_jobs(state.served.plan, proposal.ladder.draft, state.budget, state.params.summary_guidance)


def keep(state: CallState, notice: Notice | None) -> Decision:
    """The plan in force stands, as it was stored or as it had to be adapted."""
    adapted = state.adapted
    warnings = [notice] if notice else open_round_warnings(state, state.served.plan)
    return Decision(state.served, adapted.reason, {}, adapted.first_change or 0, warnings)


def conclude(state: CallState, proposal: Proposal, jobs: list[SummaryJob], texts: Mapping[str, str]) -> Decision:
    history, earlier, _ = state.served
    draft, limits = proposal.ladder.draft.copy(), proposal.ladder.limits
    savings = Counter(proposal.ladder.savings)
    for job in jobs:
        before = draft.size
        apply_summaries(draft, [job], texts)
        savings["prefix-summary" if job.note.kind == "prefix" else "assistant-runs"] += before - draft.size
    served = finish_plan(
        earlier,
        draft,
        tail=history.index_of(history.turn_start(limits.tail)),
        stages=tuple(dict.fromkeys([*earlier.stages, *+savings])),
        transcript_path=proposal.transcript_path,
        transcribed=len(history.messages),
        trigger=state.budget.trigger,
        target=min(limits.target - limits.excess, state.budget.trigger),
    )
    changes = (state.adapted.first_change, first_change(earlier, draft, proposal.transcript_path))
    first = min((at for at in changes if at is not None), default=0)
    return Decision(
        served,
        proposal.reason,
        {name: saved for name, saved in savings.items() if saved},
        first,
        open_round_warnings(state, served.plan),
    )


def _climb_within_bytes(start: Draft, budget: Budget, stages: Sequence[Stage], link: Link) -> LadderResult:
    """Where links alone do not meet `maxBytes`, the text is pruned as if the window were smaller."""
    ladder = run_ladder(start, budget, stages, link)
    if (share := _share_of_max_bytes(ladder.draft)) <= 1:
        return ladder
    fit = min(budget.fit, int(ladder.draft.size / share))
    target = min(budget.target, int(fit * budget.target_ratio))
    smaller = budget._replace(
        fit=fit, trigger=min(budget.trigger, fit), target=target, recent_tools=min(budget.recent_tools, target)
    )
    trial = run_ladder(start, smaller, stages, link)
    return trial if _share_of_max_bytes(trial.draft) <= 1 else ladder


def _share_of_max_bytes(draft: Draft) -> float:
    most = draft.policy.attachments and draft.policy.attachments.max_bytes
    return finish_plan(NO_PLAN, draft).view.bytes / most if most else 0


def _helps_with_bytes(start: Draft, draft: Draft) -> bool:
    moves_files = any(at in draft.edits and at not in start.edits for at in draft.history.attachments)
    return moves_files or _share_of_max_bytes(draft) <= 1


def _reason(state: CallState) -> PlanReason | None:
    history, plan, view = state.served
    budget, attachments = state.budget, state.policy.attachments
    if not history.turns:
        return None
    if state.refused is not None:
        return "overflow"
    if state.params.force:
        return "forced"
    if state.adapted.reason == "summaries-bypassed":
        return "summaries-bypassed"
    if plan.digests and attachment_key_changed(state.stored.plan.policy, state.policy):
        return "policy-changed"
    if attachments and attachments.max_bytes and view.bytes > attachments.max_bytes:
        return "bytes"
    # A nudge that was written for this very history did not count the first time, so it must not on a retry.
    nudges = [note for note in plan.notes[-1:] if note.kind == "nudge" and plan.length == len(history.messages)]
    if view.tokens - sum(note_tokens(history, note) for note in nudges) < budget.trigger and view.tokens <= budget.fit:
        return None
    return state.adapted.reason or (None if _is_settled(state) else "trigger")


def _is_settled(state: CallState) -> bool:
    """Whether the view fits and its plan has shown that there is little to save, so that the ladder need not run."""
    history, plan, view = state.served
    budget, least = state.budget, _LEAST_SAVING * state.budget.fit
    if view.tokens > budget.fit:
        return False
    if plan is state.stored.plan and plan.length == len(history.messages) and plan.trigger == budget.trigger:
        return True
    # A target is never above its trigger. Where it is that high, only the plan's own size says how far it could go.
    floor = view.planned_tokens if plan.target == plan.trigger else plan.target
    return abs(plan.trigger - budget.trigger) < least and view.tokens - floor < least


def open_round_warnings(state: CallState, plan: Plan) -> list[Notice]:
    policy, history, earlier = state.policy, state.served.history, state.stored.plan
    if not (policy.bound and policy.required) or plan is earlier:
        return []
    before = Draft(history, policy, {at: e for at, e in earlier.edits.items() if at < len(history.parts)}, (), "")
    return [_STRIPPED] if any(at in plan.edits for at in open_round_reasoning(before)) else []


_USERS = (Kind.PROSE, Kind.CONTEXT)
_SPARE_PARTS = 4  # where the target is out of reach, the working set may still have this part of the free room


def chosen_stages(known: Stages, names: Sequence[str] | None) -> list[Stage]:
    for at, name in enumerate(names or ()):
        if name not in known:
            raise invalid_params(f"stages[{at}]", f"Unknown stage {name!r}; expected one of {', '.join(known)}")
    return [known[name] for name in (known if names is None else names)]


def run_ladder(start: Draft, budget: Budget, stages: Sequence[Stage], link: Link) -> LadderResult:
    """Leaves `start` as it is."""
    stages = [stage for stage in stages if not (stage.rank == "summary" and start.policy.bypass_summaries)]
    ladder = _until_it_fits(LadderResult(start.copy(), limits_of(start, budget), Counter()), budget, stages, link)

    # If a paste had to give way, the room that it frees need not have been taken from the model's work.
    parts = start.history.parts
    pastes = {
        at: edit
        for at, edit in ladder.draft.edits.items()
        if edit.action == "clip" and parts[at].kind is not Kind.RESULT and at not in start.edits
    }
    if not pastes:
        return ladder
    draft = start.copy()
    savings = Counter({next(stage.name for stage in stages if stage.rank == "last-resort"): draft.saving(pastes)})
    draft.put_all(pastes)
    return _until_it_fits(LadderResult(draft, limits_of(draft, budget), savings), budget, stages, link)


def _until_it_fits(ladder: LadderResult, budget: Budget, stages: Sequence[Stage], link: Link) -> LadderResult:
    draft, _, savings = ladder
    usual = [stage for stage in stages if stage.rank != "last-resort"]
    ordinary = [stage for stage in usual if stage.rank != "keep"]
    last_resorts = [stage for stage in stages if stage.rank == "last-resort"]
    tidying = list(takewhile(lambda stage: stage.rank == "tidy", usual))

    limits = _tidy(ladder, budget, tidying, link)
    context = StageContext(draft, limits, link, draft.copy())
    if draft.size > limits.target and len(tidying) < len(ordinary):
        _toward_target(usual[len(tidying) :], context, savings)

    newest = len(draft.history.turns) - 1
    if draft.size - limits.excess > budget.fit or _would_cut_prose(last_resorts, context):
        _clear_working_set(draft, savings)
        draft.protected = draft.pinned
        context = context._replace(limits=limits.from_turn(max(newest, limits.tail)))
        _run(ordinary, context, savings, limits.target)
    _run(last_resorts, context, savings, budget.fit)

    if draft.size > budget.fit:
        trial = LadderResult(draft.copy(), limits.from_turn(newest + 1)._replace(target=budget.target), savings.copy())
        _run(
            ordinary + last_resorts, context._replace(draft=trial.draft, limits=trial.limits), trial.savings, budget.fit
        )
        if trial.draft.size <= budget.fit:
            return trial
    return LadderResult(draft, context.limits, savings)


def _toward_target(stages: Sequence[Stage], context: StageContext, savings: Counter[str]) -> None:
    """The stages ahead of one that keeps something leave room for it."""
    draft, limits = context.draft, context.limits
    _clear_working_set(draft, savings)
    for at, stage in enumerate(stages):
        later = {each.rank for each in stages[at + 1 :]}
        if stage.rank == "keep":
            spare = max(limits.target - draft.size, (limits.fit - draft.size + limits.excess) // _SPARE_PARTS)
            excerpts = limits.excerpts if "summary" in later else min(spare, limits.excerpts)
            _run([stage], context._replace(limits=limits._replace(excerpts=excerpts)), savings, -1)
        else:
            aim = limits.target - limits.excerpts * ("keep" in later)
            _run([stage], context._replace(limits=limits._replace(target=aim)), savings, aim)


def _clear_working_set(draft: Draft, savings: Counter[str]) -> None:
    notes = [note for note in draft.notes if note.kind == "working-set"]
    savings["working-set"] += draft.notes_tokens(notes)
    draft.replace_notes(notes, [])


def _would_cut_prose(last_resorts: Sequence[Stage], context: StageContext) -> bool:
    """The user's words give way last, so all else has to be tried first."""
    draft, trial = context.draft, context.draft.copy()
    _run(last_resorts, context._replace(draft=trial), Counter(), context.limits.fit)
    return any(draft.history.parts[at].kind in _USERS for at in trial.edits.keys() - draft.edits.keys())


def _tidy(ladder: LadderResult, budget: Budget, stages: Sequence[Stage], link: Link) -> Limits:
    """Gives the limits anew where images have left, since the user's weighed on the target."""
    draft, limits, savings = ladder
    began_under = draft.size <= limits.target
    for stage in stages:
        attached = draft.tokens_at(draft.history.attachments)
        _run([stage], StageContext(draft, limits, link, draft), savings, -1 if began_under else limits.target)
        if draft.tokens_at(draft.history.attachments) < attached:
            limits = limits_of(draft, budget)
    return limits


def _run(stages: Sequence[Stage], context: StageContext, savings: Counter[str], until: int) -> None:
    for stage in stages:
        if (before := context.draft.size) > until:
            stage.run(context)
            savings[stage.name] += before - context.draft.size


# Shares of the nominal target.
_WORKING_SHARE = 0.1
_NOTES_SHARE = 0.06
_EXCERPTS_SHARE = 0.7

_MOST_RATIO = 0.5  # of the room, for the nominal target
_AHEAD_SHARE = 0.5  # and of the way to the trigger
_LAST_STEPS = 2  # before the newest: a long file is read in pages, and then acted on
_LAST_STEPS_SHARE = 0.4  # of the way to the trigger, which they may fill with the newest


def limits_of(draft: Draft, budget: Budget) -> Limits:
    history, turns = draft.history, draft.history.turns
    newest = len(turns) - 1
    fixed = draft.tokens_at(
        at for turn in turns if turn.role != "step" for at in turn.positions if at not in draft.protected
    )
    fixed += draft.tokens_at(draft.protected)

    def free(turn: Turn) -> int:
        return sum(history.tokens[at] for at in turn.positions if at not in draft.protected) * (turn.role == "step")

    def tools(turn: Turn) -> int:
        return sum(history.tokens[at] for tool in turn.tools for at in tool.positions)

    # An outsize newest result is no reason to give up the rest of the context.
    space = max(0, budget.fit - fixed)
    whole = (
        draft.tokens_at(at for at in turns[newest].positions if at not in draft.protected) if free(turns[newest]) else 0
    )
    kept = whole if whole < space else space // 3
    # What is kept must leave a long way to the trigger, or the next plan would follow at once.
    ahead = max(budget.trigger - fixed - kept, (space - kept) / 2)
    nominal = min(budget.fit * min(budget.target_ratio, _MOST_RATIO), ahead * _AHEAD_SHARE)
    working, notes, excerpts = (int(nominal * share) for share in (_WORKING_SHARE, _NOTES_SHARE, _EXCERPTS_SHARE))
    for turn_count in range(1, min(_LAST_STEPS, newest) + 1):
        shown = draft.tokens_at(
            at for turn in turns[newest - turn_count : newest] if free(turn) for at in turn.positions
        )
        if kept + shown <= _LAST_STEPS_SHARE * (kept + ahead):
            working = max(working, shown)
    target = max(budget.target, fixed + kept + working + notes + excerpts)

    settled = history.turn_at(draft.notes[-1].end) if draft.notes else 0
    first_working = max(settled, _reach_back(turns, newest, free, working))
    tail = max(settled, _reach_back(turns, newest, free, working - min(kept, working // 2)))
    if draft.prompts:
        two_prompts = max(settled, draft.prompts[-2:][0])
        if sum(map(free, turns[two_prompts:])) <= max(working, (target - fixed) // 2):
            tail = two_prompts
    recent = _reach_back(turns, newest, tools, budget.recent_tools - tools(turns[newest]))
    excess = whole - kept
    first_working = min(tail, first_working)
    return Limits(budget.fit, target + excess, tail, min(first_working, recent), first_working, notes, excerpts, excess)


def _reach_back(turns: list[Turn], end: int, weight: Callable[[Turn], int], allowance: int) -> int:
    """The first of the turns before `end` that together stay within an allowance."""
    while end and (allowance := allowance - weight(turns[end - 1])) >= 0:
        end -= 1
    return end
