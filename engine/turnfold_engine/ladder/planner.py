"""Runs the stages, reaching further into the newest turns only while the view would not fit."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from turnfold_engine.counting.budget import Budget
from turnfold_engine.editing.draft import Draft
from turnfold_engine.ladder.limits import Limits, limits_of
from turnfold_engine.ladder.stage import Climb, Link, Stage, Stages
from turnfold_engine.parts import Kind
from turnfold_protocol.errors import invalid_params

_USERS = (Kind.PROSE, Kind.CONTEXT)
_SPARE_PARTS = 4  # where the target is out of reach, the working set may still have this part of the free room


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
    draft, _, savings = climbed
    usual = [stage for stage in stages if stage.rank != "last-resort"]
    ordinary = [stage for stage in usual if stage.rank != "keep"]
    last_resorts = [stage for stage in stages if stage.rank == "last-resort"]
    tidying = list(takewhile(lambda stage: stage.rank == "tidy", usual))

    limits = _tidy(climbed, budget, tidying, link)
    climb = Climb(draft, limits, link, draft.copy())
    if draft.size > limits.target and len(tidying) < len(ordinary):
        _toward_target(usual[len(tidying) :], climb, savings)

    newest = len(draft.history.turns) - 1
    if draft.size - limits.excess > budget.fit or _would_cut_prose(last_resorts, climb):
        _clear_working_set(draft, savings)
        draft.protected = draft.pinned
        climb = climb._replace(limits=limits.from_turn(max(newest, limits.tail)))
        _run(ordinary, climb, savings, limits.target)
    _run(last_resorts, climb, savings, budget.fit)

    if draft.size > budget.fit:
        trial = Climbed(draft.copy(), limits.from_turn(newest + 1)._replace(target=budget.target), savings.copy())
        _run(ordinary + last_resorts, climb._replace(draft=trial.draft, limits=trial.limits), trial.savings, budget.fit)
        if trial.draft.size <= budget.fit:
            return trial
    return Climbed(draft, climb.limits, savings)


def _toward_target(stages: Sequence[Stage], climb: Climb, savings: Counter[str]) -> None:
    """The stages ahead of one that keeps something leave room for it."""
    draft, limits = climb.draft, climb.limits
    _clear_working_set(draft, savings)
    for at, stage in enumerate(stages):
        later = {each.rank for each in stages[at + 1 :]}
        if stage.rank == "keep":
            spare = max(limits.target - draft.size, (limits.fit - draft.size + limits.excess) // _SPARE_PARTS)
            excerpts = limits.excerpts if "summary" in later else min(spare, limits.excerpts)
            _run([stage], climb._replace(limits=limits._replace(excerpts=excerpts)), savings, -1)
        else:
            aim = limits.target - limits.excerpts * ("keep" in later)
            _run([stage], climb._replace(limits=limits._replace(target=aim)), savings, aim)


def _clear_working_set(draft: Draft, savings: Counter[str]) -> None:
    notes = [note for note in draft.notes if note.kind == "working-set"]
    savings["working-set"] += draft.notes_weight(notes)
    draft.replace_notes(notes, [])


def _would_cut_prose(last_resorts: Sequence[Stage], climb: Climb) -> bool:
    """The user's words give way last, so all else has to be tried first."""
    draft, trial = climb.draft, climb.draft.copy()
    _run(last_resorts, climb._replace(draft=trial), Counter(), climb.limits.fit)
    return any(draft.history.parts[at].kind in _USERS for at in trial.edits.keys() - draft.edits.keys())


def _tidy(climbed: Climbed, budget: Budget, stages: Sequence[Stage], link: Link) -> Limits:
    """Gives the limits anew where images have left, since the user's weighed on the target."""
    draft, limits, savings = climbed
    began_under = draft.size <= limits.target
    for stage in stages:
        attached = draft.weight(draft.history.attachments)
        _run([stage], Climb(draft, limits, link, draft), savings, -1 if began_under else limits.target)
        if draft.weight(draft.history.attachments) < attached:
            limits = limits_of(draft, budget)
    return limits


def _run(stages: Sequence[Stage], climb: Climb, savings: Counter[str], until: int) -> None:
    for stage in stages:
        if (before := climb.draft.size) > until:
            stage.run(climb)
            savings[stage.name] += before - climb.draft.size
