"""One rolling summary of all that precedes the working minimum."""

from turnfold_engine.editing.folding import fold_with_digest, survey
from turnfold_engine.ladder.stage import Climb


def summarise_prefix(climb: Climb) -> None:
    draft, working = climb.draft, climb.limits.working
    # Stopping at the live request, where that is enough, leaves it last and the earlier ones visibly finished.
    for end in sorted({min(working, draft.live_request or working), working}):
        if not climb.is_done and (fold := survey(draft, draft.first_turn, end)):
            fold_with_digest(draft, fold, "prefix", climb.limits.notes)
