"""The two stages that fold old steps into a summary."""

from itertools import groupby

from turnfold_engine.pruning.edits.folds import find_fold, fold_with_outline
from turnfold_engine.pruning.ladder.stage import StageContext


def summarise_runs(context: StageContext) -> None:
    """Summarises old runs, greatest saving first."""
    draft, history = context.draft, context.draft.history
    settled = (note for note in draft.notes if note.kind in ("prefix", "block"))
    taken = {number for note in settled for number in range(history.turn_at(note.start), history.turn_at(note.end))}

    def is_free_step(number: int) -> bool:
        return history.turns[number].role == "step" and number not in taken

    runs = [list(run) for free, run in groupby(range(draft.first_turn, context.limits.working), is_free_step) if free]
    folds = [fold for run in runs if (fold := find_fold(draft, run[0], run[-1] + 1)) and fold.steps]
    for fold in sorted(folds, key=lambda fold: -fold.tokens):
        if context.is_done:
            return
        fold_with_outline(draft, fold, "run", context.limits.notes)


def summarise_prefix(context: StageContext) -> None:
    """Keeps one rolling summary of all that precedes the working minimum."""
    draft, working = context.draft, context.limits.working
    # Stop at the live request if that is enough: it then follows the summary, and earlier requests look finished.
    for end in sorted({min(working, draft.live_request or working), working}):
        if not context.is_done and (fold := find_fold(draft, draft.first_turn, end)):
            fold_with_outline(draft, fold, "prefix", context.limits.notes)
