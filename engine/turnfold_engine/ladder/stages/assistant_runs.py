"""Summarises old runs, greatest saving first."""

from itertools import groupby

from turnfold_engine.editing.folding import fold_with_digest, survey
from turnfold_engine.ladder.stage import Climb


def summarise_runs(climb: Climb) -> None:
    draft, history = climb.draft, climb.draft.history
    settled = (note for note in draft.notes if note.kind in ("prefix", "block"))
    taken = {number for note in settled for number in range(history.turn_at(note.start), history.turn_at(note.end))}

    def is_free_step(number: int) -> bool:
        return history.turns[number].role == "step" and number not in taken

    runs = [list(run) for free, run in groupby(range(draft.first_turn, climb.limits.working), is_free_step) if free]
    folds = [fold for run in runs if (fold := survey(draft, run[0], run[-1] + 1)) and fold.steps]
    for fold in sorted(folds, key=lambda fold: -fold.weight):
        if climb.is_done:
            return
        fold_with_digest(draft, fold, "run", climb.limits.notes)
