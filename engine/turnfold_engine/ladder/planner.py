"""Runs the stages, reaching further into the newest turns only while the view would not fit."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from turnfold_engine.counting.budget import Budget
from turnfold_engine.editing.draft import Draft
from turnfold_engine.ladder.limits import Limits, limits_of
from turnfold_engine.ladder.stage import Climb, Link, Stage, Stages
from turnfold_engine.parts import Kind
from turnfold_protocol.errors import invalid_params


class Climbed(NamedTuple):
    draft: Draft
    limits: Limits
    savings: Counter[str]


def chosen_stages(known: Stages, names: Sequence[str] | None) -> list[Stage]:
    for at, name in enumerate(names or ()):
        if name not in known:
            raise invalid_params(f"stages[{at}]", f"Unknown stage {name!r}; expected one of {', '.join(known)}")
    return [known[name] for name in (known if names is None else names)]


def climb_ladder(start: Draft, budget: Budget, stages: Sequence[Stage], link: Link) -> Climbed:
    """Leaves `start` as it is."""
    stages = [stage for stage in stages if not (stage.rank == "summary" and start.policy.bypass_summaries)]
    climbed = _until_it_fits(Climbed(start.copy(), limits_of(start, budget), Counter()), budget, stages, link)

    # If a paste had to give way, the room that it frees need not have been taken from the model's work.
    parts = start.history.parts
    pastes = {
        at: edit
        for at, edit in climbed.draft.edits.items()
        if edit.action == "clip" and parts[at].kind is not Kind.RESULT and at not in start.edits
    }
    if not pastes:
        return climbed
    draft = start.copy()
    savings = Counter({next(stage.name for stage in stages if stage.rank == "last-resort"): draft.saving(pastes)})
    draft.put_all(pastes)
    return _until_it_fits(Climbed(draft, limits_of(draft, budget), savings), budget, stages, link)


def _until_it_fits(climbed: Climbed, budget: Budget, stages: Sequence[Stage], link: Link) -> Climbed:
    draft, limits, savings = climbed
    ordinary = [stage for stage in stages if stage.rank != "last-resort"]
    last_resorts = [stage for stage in stages if stage.rank == "last-resort"]

    began_under = draft.size <= limits.target
    for stage in ordinary:
        if draft.size > limits.target or (began_under and stage.rank == "tidy"):
            attached = draft.weight(draft.history.attachments)
            _run([stage], Climb(draft, limits, link), savings, -1)
            if draft.weight(draft.history.attachments) < attached:  # the user's images weighed on the target
                limits = limits_of(draft, budget)

    newest = len(draft.history.turns) - 1
    if draft.size - limits.excess > budget.fit:
        draft.protected = draft.pinned
        limits = limits.from_turn(max(newest, limits.tail))
        _run(ordinary, Climb(draft, limits, link), savings, limits.target)
    _run(last_resorts, Climb(draft, limits, link), savings, budget.fit)

    if draft.size > budget.fit:
        trial = Climbed(draft.copy(), limits.from_turn(newest + 1)._replace(target=budget.target), savings.copy())
        _run(ordinary, Climb(trial.draft, trial.limits, link), trial.savings, budget.fit)
        _run(last_resorts, Climb(trial.draft, trial.limits, link), trial.savings, budget.fit)
        if trial.draft.size <= budget.fit:
            return trial
    return Climbed(draft, limits, savings)


def _run(stages: Sequence[Stage], climb: Climb, savings: Counter[str], until: int) -> None:
    for stage in stages:
        if (before := climb.draft.size) > until:
            stage.run(climb)
            savings[stage.name] += before - climb.draft.size
