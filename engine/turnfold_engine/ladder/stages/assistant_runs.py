"""Summarises old runs, greatest saving first."""

from itertools import groupby

from turnfold_engine.editing.folding import fold_with_digest, survey
from turnfold_engine.ladder.stage import Climb


def summarise_runs(climb: Climb) -> None:
    draft, history = climb.draft, climb.draft.history
    summarised = max((note.end for note in draft.notes if note.kind == "prefix"), default=0)
    numbers = range(max(draft.first_turn, history.turn_at(summarised)), climb.limits.working)
    runs = [list(run) for is_step, run in groupby(numbers, lambda n: history.turns[n].role == "step") if is_step]
    folds = [fold for run in runs if (fold := survey(draft, run[0], run[-1] + 1)) and fold.steps]
    for fold in sorted(folds, key=lambda fold: -fold.weight):
        if climb.is_done:
            return
        fold_with_digest(draft, fold, "run", climb.limits.notes)
