"""Replaces the steps before the working minimum with one rolling summary."""

from turnfold_engine.pruning.edits.folds import find_fold, fold_with_outline
from turnfold_engine.pruning.ladder.stage import StageContext


def summarise_prefix(context: StageContext) -> None:
    draft, working = context.draft, context.limits.working
    # Stop at the live request if that is enough: it then follows the summary, and earlier requests look finished.
    for end in sorted({min(working, draft.live_request or working), working}):
        if not context.is_done and (fold := find_fold(draft, draft.first_turn, end)):
            fold_with_outline(draft, fold, "prefix", context.limits.notes)
