"""Runs the stages on a draft. It reaches further into the newest turns only while the view would not fit."""

from collections.abc import Sequence

from turnfold_engine.metering.budget import Budget
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import place_notes
from turnfold_engine.pruning.ladder import planner
from turnfold_engine.pruning.ladder.limits import Spared, limits_of
from turnfold_engine.pruning.ladder.stage import Link, Stage, StageContext

# What each attempt spares, and whether it has last resorts. If none fits, the last stands: nothing is cut in vain.
_ATTEMPTS: tuple[tuple[Spared, bool], ...] = (
    ("recent steps", True),
    ("newest turn", True),
    ("nothing", True),
    ("newest turn", False),
)


def run_ladder(start: Draft, budget: Budget, stages: Sequence[Stage], link: Link) -> StageContext:
    """Runs the stages on a copy of `start`, and gives that with the limits that it was held to."""
    stages = [stage for stage in stages if not (stage.rank == "summary" and start.policy.bypass_summaries)]
    start.work  # noqa: B018 - The copies then share it.
    for spared, has_last_resorts in _ATTEMPTS:
        draft = start.copy()
        draft.savings.clear()
        draft.protected = start.protected if spared == "recent steps" else start.pinned
        listed = [stage for stage in stages if has_last_resorts or stage.rank != "last-resort"]
        result = _attempt(draft, budget, spared, listed, link)
        if draft.size <= budget.fit:
            break
    return result


def _attempt(draft: Draft, budget: Budget, spared: Spared, stages: Sequence[Stage], link: Link) -> StageContext:
    selecting = [stage for stage in stages if stage.selects]
    names = [stage.name for stage in selecting]

    def context(stage: Stage) -> StageContext:
        draft.stage = stage.name
        return StageContext(draft, limits, link)

    limits = limits_of(draft, budget, spared, has_excerpts=planner.WORKING_SET in names)
    began_under, size = draft.size <= limits.target, draft.size
    # These leave what they remove for a note to describe.
    for stage in stages if any(each.rank == "summary" for each in selecting) else ():
        if stage.prepare:
            stage.prepare(context(stage))
    must_select = draft.size < size or any(note.handle and not note.made_at for note in draft.notes)

    for stage in sorted(stages, key=lambda stage: stage.rank == "last-resort"):
        if stage in selecting[:1]:
            later = limits_of(draft, budget, spared, has_excerpts=planner.WORKING_SET in names)
            limits = later._replace(tail=max(later.tail, limits.tail))  # What has been edited is not raw.
            if must_select or draft.size > limits.target:
                stage.run(context(stage))
                planner.plan(draft, limits, names)
        elif stage.rank == "last-resort":
            if draft.size > budget.fit:
                stage.run(context(stage)._replace(limits=limits._replace(fit=budget.fit)))
        elif stage.rank == "keep" or (stage.rank == "tidy" and began_under) or draft.size > limits.target:
            stage.run(context(stage))
    place_notes(draft)
    return StageContext(draft, limits, link)
