"""Replay or plan: the one decision behind every view. The file reads in the order of the work.

1. `assess` finds the stored plan that suits the history, and the budget.
2. `propose` runs the ladder, if a new plan is due and worth its cache miss.
3. `run_ladder` orders the stages, within the limits that `limits_of` sets.
4. `conclude` turns a proposal into a plan. With no proposal, `keep` replays the stored one.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import NO_PLAN, Plan
from turnfold_engine.base.record import Record
from turnfold_engine.history.history import History
from turnfold_engine.history.turns import Turn
from turnfold_engine.metering.budget import Budget, budget_of
from turnfold_engine.metering.feedback import Candidates, Feedback, Revision, learn
from turnfold_engine.plans.matching import Match, covering
from turnfold_engine.plans.render import View, render
from turnfold_engine.plans.shifting import find_plan
from turnfold_engine.plans.sizes import images_shown, note_tokens
from turnfold_engine.plans.snapshot import with_id
from turnfold_engine.pruning.edits.adapt import Adapted, adapt, attachment_key_changed
from turnfold_engine.pruning.edits.bound_reasoning import first_change, open_round_reasoning, void_bound_reasoning
from turnfold_engine.pruning.edits.citations import renumber_citations
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.lines import CARRIER_KINDS, carried_lines
from turnfold_engine.pruning.edits.outline import lasting_tokens
from turnfold_engine.pruning.ladder.floor import VainRun, floor_tokens, prunable_tokens
from turnfold_engine.pruning.ladder.stage import Limits, Link, Options, Stage, StageContext
from turnfold_engine.pruning.ladder.summaries import SummaryJob, apply_summaries
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import PlanReason

_LEAST_SAVING = 0.1  # Saving less than this share of the room is not worth a cache miss.
_MOST_KEPT_RATIO = 0.5  # What a plan chooses to keep is at most this share of the room, and of the way to the trigger.
_CHOSEN_SHARE = 0.84  # It is also at most this share of the target. The rest is for the prompts and the newest step.
# What it keeps is divided in these shares.
_WORKING_SHARE = 0.08
_NOTES_SHARE = 0.12
_EXCERPTS_SHARE = 0.8
_LEAST_DIALOGUE_SHARE = 0.2  # The dialogue's share comes out of the excerpts', and grows with each exchange.
_MOST_TO_DIALOGUE = 0.7  # This is the most of the excerpts' share that it may take.
_EXCHANGE_TOKENS = 110
_LEAST_NOTES_SHARE = 0.02  # Of the room.
_LASTING_SHARE = 0.2  # Lines that no summary may cut can fill this share of the room.
_LAST_STEPS = 2  # These steps before the newest are spared, since a long file is read in pages and then acted on.
_LAST_STEPS_SHARE = 0.15  # With the newest, they may fill this share of the way to the trigger.
_SPARE_PARTS = 4  # Where the target is out of reach, the working set may still have one part in this many of free room.

_ROUTINE = ("trigger", "cache-expired")  # A plan for one of these reasons is made only if it is worth making.
_DEFERRED = Notice(
    code="plan-deferred", message="The view fits, so pruning waits for the end of a tool round with bound reasoning."
)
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
        return Draft(self.history, options.policy, self.plan.edits, self.plan.notes, options.transcript_path)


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
    vain_run: VainRun | None = None  # The last that this process made.


class LadderResult(NamedTuple):
    draft: Draft
    limits: Limits
    savings: Counter[str]


class Proposal(NamedTuple):
    """A plan that lacks only its model summaries."""

    reason: PlanReason
    ladder: LadderResult


Declined: TypeAlias = Notice | VainRun | None  # A notice says why a plan was put off.


class Decision(NamedTuple):
    served: Served
    reason: PlanReason | None  # It is None when no plan was made.
    savings: Mapping[str, int]
    first_changed: int  # The position of the first part that shows differently.
    warnings: list[Notice]
    edited_by: Mapping[int, str] = {}  # The stage that made each new edit, by position.
    vain_run: VainRun | None = None


def assess(options: Options, history: History, record: Record, feedback: Feedback, held: Sequence[Served]) -> CallState:
    """`held` has this process's recent views, the latest first. Nothing depends on its being complete."""
    tokenizer = history.reader.tokenizer
    calibration = record.calibration.on(tokenizer.name, options.model)
    options = options._replace(policy=replace(options.policy, size_limits=calibration.size_limits))
    stored = find_plan(record.plans, history)
    adapted = _plan_in_force(stored, history, record, options)
    if adapted.plan is NO_PLAN and options.policy.prefix_key is not None:
        record = replace(record, prefix_key=options.policy.prefix_key)
    served = Served(history, adapted.plan, render(history, adapted.plan, held[0].view if held else None))

    # A view under another plan is out of date, unless the stored plan was never the one that the model saw.
    is_any_plan = options.ephemeral or stored.plan.unseen
    current = [each for each in held if is_any_plan or each.plan.id in (stored.plan.id, adapted.plan.id)]
    sizes = [(each.history, each.view.tokens) for each in current]
    images = images_shown(history, adapted.plan.edits) if feedback.refusal else 0
    views = Candidates(history, served.revision, adapted.plan.length, sizes, images, lambda: served.view.bytes)
    learnt = learn(calibration, feedback, views, options.window)
    options = options._replace(policy=replace(options.policy, size_limits=learnt.lasting.size_limits))
    budget = budget_of(options.window, learnt.for_this_call, tokenizer, served.view.tokens)
    record = replace(record, calibration=learnt.lasting)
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
    if is_optional and options.policy.bound and options.policy.required and open_round_reasoning(start):
        return _DEFERRED
    if reason == "trigger" and _is_past_help(state, start):
        return None

    ladder = _run_within_bytes(start, budget, options.stages, link)
    draft = ladder.draft
    if (draft.edits, draft.notes) == (start.edits, start.notes) and view.tokens <= budget.fit:
        return None
    if first_change(plan, draft, path) is None:
        return _vain_run(state, start, draft)
    draft.stage = "citations"
    renumber_citations(plan, draft)
    draft.stage = "reasoning"
    ladder.savings[draft.stage] += void_bound_reasoning(plan, draft, path)
    # A view that is still too large would be nudged again, so removing its nudges saves nothing.
    before = start.size if draft.size > budget.fit else max(start.size, view.tokens)
    saves_little = before - draft.size < _LEAST_SAVING * budget.fit
    is_routine = reason in _ROUTINE or (reason == "bytes" and not _helps_with_bytes(start, draft))
    if is_routine and saves_little and (view.tokens <= budget.fit or draft.size > budget.fit):
        return _vain_run(state, start, draft)
    return Proposal(reason, ladder)


def draft_without_nudges(state: CallState) -> Draft:
    """The start of a new plan, which makes every earlier nudge out of date."""
    draft = state.served.draft(state.options)
    draft.replace_notes([note for note in draft.notes if note.kind == "nudge"], [])
    return draft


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
    if policy.max_bytes and view.bytes > policy.max_bytes:
        return "bytes"
    if policy.size_limits.images and images_shown(history, plan.edits) > policy.size_limits.images:
        return "bytes"
    # A nudge that was written for this very history did not count the first time, so it must not on a retry.
    nudges = [note for note in plan.notes[-1:] if note.kind == "nudge" and plan.length == len(history.messages)]
    if view.tokens - sum(note_tokens(history, note) for note in nudges) < budget.trigger and view.tokens <= budget.fit:
        return "cache-expired" if _is_worth_planning_early(state) else None
    return state.adapted.reason or (None if _has_little_to_save(state) else "trigger")


def _is_worth_planning_early(state: CallState) -> bool:
    """With a cold cache, a plan costs no extra miss. It still removes things, so the next one must be halfway due."""
    _, plan, view = state.served
    halfway = (max(plan.target, state.budget.target) + state.budget.trigger) / 2
    return state.options.cache_expired and view.tokens >= halfway and not _has_little_to_save(state)


def _has_little_to_save(state: CallState) -> bool:
    """Whether the view fits and its plan has already gone about as deep as a new one could."""
    history, plan, view = state.served
    budget, least = state.budget, _LEAST_SAVING * state.budget.fit
    if view.tokens > budget.fit:
        return False
    if plan is state.stored.plan and plan.length == len(history.messages) and plan.trigger == budget.trigger:
        return True
    # A target is never above its trigger. Where it is that high, only the plan's own size says how far it could go.
    floor = view.planned_tokens if plan.target == plan.trigger else plan.target
    return abs(plan.trigger - budget.trigger) < least and view.tokens - floor < least


def _is_past_help(state: CallState, start: Draft) -> bool:
    """Whether no plan could make the view fit, or save enough to be worth a cache miss."""
    history, plan, view = state.served
    budget, least = state.budget, _LEAST_SAVING * state.budget.fit
    if view.tokens <= budget.fit or not all(stage.keeps_floor for stage in state.options.stages):
        return False
    if state.vain_run and state.vain_run.would_repeat(start, _stage_names(state), budget.fit, least):
        return True
    # A plan that did not fit has already pruned all that it could before its tail.
    is_exhausted = view.planned_tokens > budget.fit and plan.target and abs(plan.trigger - budget.trigger) < least
    unpruned = history.starts[plan.tail] if is_exhausted else 0
    return prunable_tokens(start, unpruned) < least and floor_tokens(start) > budget.fit


def _vain_run(state: CallState, start: Draft, result: Draft) -> VainRun | None:
    fit = state.budget.fit
    return VainRun(start, _stage_names(state), fit, start.size - result.size) if result.size > fit else None


def _stage_names(state: CallState) -> list[str]:
    return [stage.name for stage in state.options.stages]


def _run_within_bytes(start: Draft, budget: Budget, stages: Sequence[Stage], link: Link) -> LadderResult:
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
    most = draft.policy.max_bytes
    return finish_plan(NO_PLAN, draft).view.bytes / most if most else 0


def _helps_with_bytes(start: Draft, draft: Draft) -> bool:
    moves_files = any(at in draft.edits and at not in start.edits for at in draft.history.attachments)
    return moves_files or 0 < _share_of_max_bytes(draft) <= 1


def run_ladder(start: Draft, budget: Budget, stages: Sequence[Stage], link: Link) -> LadderResult:
    """Runs the stages on a copy of `start`."""
    stages = [stage for stage in stages if not (stage.rank == "summary" and start.policy.bypass_summaries)]
    prepared, savings = start.copy(), Counter[str]()
    for stage in stages:
        if stage.prepare:
            before, prepared.stage = prepared.size, stage.name
            stage.prepare(StageContext(prepared, limits_of(prepared, budget), link, prepared))
            savings[stage.name] += before - prepared.size
    if +savings and (ladder := _run_until_it_fits(prepared, savings, budget, stages, link)).draft.size <= budget.fit:
        return ladder
    ladder = _run_until_it_fits(start.copy(), Counter(), budget, stages, link)

    # If a long paste had to be truncated, start again from there: the model's work may then have room to stay.
    pastes = {
        at: edit
        for at, edit in ladder.draft.edits.items()
        if edit.action == "clip" and start.history.parts[at].kind is not Kind.RESULT and at not in start.edits
    }
    if not pastes:
        return ladder
    draft = start.copy()
    draft.stage = next(stage.name for stage in stages if stage.rank == "last-resort")
    savings = Counter({draft.stage: draft.saving(pastes)})
    draft.put_all(pastes)
    return _run_until_it_fits(draft, savings, budget, stages, link)


def _run_until_it_fits(
    draft: Draft, savings: Counter[str], budget: Budget, stages: Sequence[Stage], link: Link
) -> LadderResult:
    """Aims at the target, and reaches further into the newest turns only while the view would not fit."""
    usual = [stage for stage in stages if stage.rank != "last-resort"]
    removing = [stage for stage in usual if stage.rank != "keep"]
    last_resorts = [stage for stage in stages if stage.rank == "last-resort"]
    tidying = list(takewhile(lambda stage: stage.rank == "tidy", usual))

    limits = _run_tidy_stages(draft, savings, budget, tidying, link)
    context = StageContext(draft, limits, link, draft.copy())
    if draft.size > limits.target and len(tidying) < len(removing):
        _run_toward_target(usual[len(tidying) :], context, savings)

    # The second attempt spares only the newest turn and what the host has pinned.
    newest = len(draft.history.turns) - 1
    if draft.size - limits.excess > budget.fit or _would_truncate_user_text(last_resorts, context):
        _clear_working_set(draft, savings)
        draft.protected = draft.pinned
        context = context._replace(limits=limits.from_turn(max(newest, limits.tail)))
        _run(removing, context, savings, limits.target)
    _run(last_resorts, context, savings, budget.fit)

    # The third spares no turn, and is used only if the view then fits.
    if draft.size > budget.fit:
        trial = LadderResult(draft.copy(), limits.from_turn(newest + 1)._replace(target=budget.target), savings.copy())
        deepest = context._replace(draft=trial.draft, limits=trial.limits)
        _run(removing + last_resorts, deepest, trial.savings, budget.fit)
        if trial.draft.size <= budget.fit:
            return trial
    return LadderResult(draft, context.limits, savings)


def _run_tidy_stages(
    draft: Draft, savings: Counter[str], budget: Budget, stages: Sequence[Stage], link: Link
) -> Limits:
    """Returns the limits, worked out again if images left, since the user's images had raised the target."""
    limits = limits_of(draft, budget)
    began_under = draft.size <= limits.target
    for stage in stages:
        attached = draft.tokens_at(draft.history.attachments)
        _run([stage], StageContext(draft, limits, link, draft), savings, -1 if began_under else limits.target)
        if draft.tokens_at(draft.history.attachments) < attached:
            limits = limits_of(draft, budget)
    return limits


def _run_toward_target(stages: Sequence[Stage], context: StageContext, savings: Counter[str]) -> None:
    """The stages ahead of one that adds something back aim lower, to leave room for it."""
    draft, limits = context.draft, context.limits
    _clear_working_set(draft, savings)
    for at, stage in enumerate(stages):
        later = {each.rank for each in stages[at + 1 :]}
        if stage.rank == "keep":
            spare = max(limits.target - draft.size, (limits.fit - draft.size + limits.excess) // _SPARE_PARTS)
            if "summary" in later:
                spare = max(limits.target - draft.size, limits.excerpts - limits.dialogue)
            excerpts = min(spare, limits.excerpts)
            _run([stage], context._replace(limits=limits._replace(excerpts=excerpts)), savings, -1)
        else:
            aim = limits.target - limits.excerpts if "keep" in later else limits.target
            _run([stage], context._replace(limits=limits._replace(target=aim)), savings, aim)


def _clear_working_set(draft: Draft, savings: Counter[str]) -> None:
    notes = [note for note in draft.notes if note.kind == "working-set"]
    savings["working-set"] += draft.notes_tokens(notes)
    draft.replace_notes(notes, [])


def _would_truncate_user_text(last_resorts: Sequence[Stage], context: StageContext) -> bool:
    draft, trial = context.draft, context.draft.copy()
    _run(last_resorts, context._replace(draft=trial), Counter(), context.limits.fit)
    truncated = trial.edits.keys() - draft.edits - draft.host_texts
    return any(draft.history.parts[at].kind in (Kind.PROSE, Kind.CONTEXT) for at in truncated)


def _run(stages: Sequence[Stage], context: StageContext, savings: Counter[str], until: int) -> None:
    """Runs each stage while the draft is larger than `until`, and credits it with what it saved."""
    for stage in stages:
        if (before := context.draft.size) > until:
            context.draft.stage = stage.name
            stage.run(context)
            savings[stage.name] += before - context.draft.size


def limits_of(draft: Draft, budget: Budget) -> Limits:
    """Decides how deep a plan goes, and which of the newest turns it spares."""
    history, turns = draft.history, draft.history.turns
    newest = len(turns) - 1
    outside_steps = {at for turn in turns if turn.role != "step" for at in turn.positions} - draft.host_texts
    lasting = int(budget.fit * _LASTING_SHARE)
    fixed = draft.tokens_at(draft.protected | outside_steps) + _lasting_size(draft, lasting)

    def prunable(turn: Turn) -> int:
        return sum(history.tokens[at] for at in turn.positions if at not in draft.protected and at not in outside_steps)

    def tool_tokens(turn: Turn) -> int:
        return sum(history.tokens[at] for tool in turn.tools for at in tool.positions)

    # A newest step that cannot fit will be truncated, so it is no reason to give up the rest of the context.
    space = max(0, budget.fit - fixed)
    unprotected = (at for at in turns[newest].positions if at not in draft.protected)
    whole = draft.tokens_at(unprotected) if prunable(turns[newest]) else 0
    kept = whole if whole < space else space // 3
    # What is kept must leave a long way to the trigger, or the next plan would follow at once.
    ahead = max(budget.trigger - fixed - kept, (space - kept) / 2)
    wanted = budget.fit * (1 + budget.margin) * min(budget.target_ratio, _MOST_KEPT_RATIO)
    nominal = min(wanted * _CHOSEN_SHARE, ahead * _MOST_KEPT_RATIO)
    working, notes, excerpts = (int(nominal * share) for share in (_WORKING_SHARE, _NOTES_SHARE, _EXCERPTS_SHARE))
    # A line that is cut never comes back, so one large step must not squeeze the notes to nothing.
    notes = max(notes, min(int(budget.fit * _LEAST_NOTES_SHARE), (space - kept) // 2))
    for count in range(1, min(_LAST_STEPS, newest) + 1):
        shown = sum(draft.tokens_at(turn.positions) for turn in turns[newest - count : newest] if prunable(turn))
        if kept + shown <= _LAST_STEPS_SHARE * (kept + ahead):
            working = max(working, shown)
    target = max(budget.target, fixed + kept + working + notes + excerpts)

    after_notes = history.turn_at(draft.notes[-1].end) if draft.notes else 0
    first_working = max(after_notes, _reach_back(turns, newest, prunable, working))
    tail = max(after_notes, _reach_back(turns, newest, prunable, working - min(kept, working // 2)))
    if draft.prompts:
        two_prompts = max(after_notes, draft.prompts[-2:][0])
        if sum(map(prunable, turns[two_prompts:])) <= max(working, (target - fixed) // 2):
            tail = two_prompts
    recent = _reach_back(turns, newest, tool_tokens, budget.recent_tools - tool_tokens(turns[newest]))
    excess = whole - kept
    dialogue = max(nominal * _LEAST_DIALOGUE_SHARE, _EXCHANGE_TOKENS * len(draft.prompts))
    first_working = min(tail, first_working)
    # A raw tail that is longer than the working minimum must not take the dialogue's room.
    overrun = max(0, sum(map(prunable, turns[first_working:newest])) - working)
    dialogue = min(excerpts * _MOST_TO_DIALOGUE, dialogue + overrun)
    return Limits(
        fit=budget.fit,
        target=target + excess,
        tail=tail,
        recent=min(first_working, recent),
        working=first_working,
        notes=notes,
        excerpts=excerpts,
        dialogue=int(dialogue),
        lasting=lasting,
        excess=excess,
    )


def _lasting_size(draft: Draft, most: int) -> int:
    """The size of the lines that no summary may cut: those in notes, and those that this plan would move there."""
    tools = draft.answered_tools(len(draft.history.turns) - 1)
    carriers = (tool for tool, call, _ in tools if draft.conventions.kind(call) in CARRIER_KINDS)
    noted = (line for note in draft.notes for line in note.lasting if line.section != "link")
    return lasting_tokens(draft, [*noted, *(line for tool in carriers for line in carried_lines(draft, tool))], most)


def _reach_back(turns: list[Turn], end: int, tokens: Callable[[Turn], int], allowance: int) -> int:
    """The first of the turns before `end` that together stay within an allowance."""
    while end and (allowance := allowance - tokens(turns[end - 1])) >= 0:
        end -= 1
    return end


def keep(state: CallState, declined: Declined) -> Decision:
    """Replays the plan in force, as it was stored or as it had to be adapted."""
    warnings = [declined] if isinstance(declined, Notice) else open_round_warnings(state, state.served.plan)
    vain_run = declined if isinstance(declined, VainRun) else state.vain_run
    return Decision(state.served, state.adapted.reason, {}, state.adapted.first_change or 0, warnings, {}, vain_run)


def conclude(state: CallState, proposal: Proposal, jobs: list[SummaryJob], texts: Mapping[str, str]) -> Decision:
    """Makes the plan. Each summary in `texts` takes the place of its job's outline."""
    history, earlier, _ = state.served
    draft, limits, path = proposal.ladder.draft.copy(), proposal.ladder.limits, state.options.transcript_path
    savings = Counter(proposal.ladder.savings)
    for job in jobs:
        before = draft.size
        apply_summaries(draft, [job], texts)
        savings["prefix-summary" if job.note.kind == "prefix" else "assistant-runs"] += before - draft.size
    served = finish_plan(
        earlier,
        draft,
        tail=history.index_of(history.turn_start(limits.tail)),
        stages=tuple(dict.fromkeys([*earlier.stages, *(name for name, saved in savings.items() if saved > 0)])),
        transcript_path=path,
        transcribed=len(history.messages),
        trigger=state.budget.trigger,
        target=min(limits.target - limits.excess, state.budget.trigger),
    )
    changes = (state.adapted.first_change, first_change(earlier, draft, path))
    first = min((at for at in changes if at is not None), default=0)
    by_stage = {name: saved for name, saved in savings.items() if saved}
    return Decision(served, proposal.reason, by_stage, first, open_round_warnings(state, served.plan), draft.edited_by)


def finish_plan(earlier: Plan, draft: Draft, **changes: Any) -> Served:
    """Turns a draft into the plan for its whole history, and renders it."""
    history = draft.history
    made = replace(
        covering(earlier, history, len(history.messages)),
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
    before = Draft(history, policy, {at: e for at, e in earlier.edits.items() if at < len(history.parts)}, (), "")
    return [_STRIPPED] if any(at in plan.edits for at in open_round_reasoning(before)) else []
