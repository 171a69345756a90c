"""The two stages that fold old steps into a summary."""

from itertools import groupby

from turnfold_engine.base.plan import Note
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import Fold, apply_outline, find_fold, fold_prefix, unwritten_note
from turnfold_engine.pruning.edits.notes import lines_of, remove_ended_jobs, with_lines
from turnfold_engine.pruning.edits.outline import fit_outlines
from turnfold_engine.pruning.ladder.stage import StageContext

_LEAST_CORRECTION = 0.03
_ATTEMPTS = 6  # An outline's size is known only once it is written, so its budget may have to be corrected.


def summarise_runs(context: StageContext) -> None:
    """Gives each old run an outline in its own place. The outlines share all the room that the target leaves."""
    draft, limits = context.draft, context.limits
    folds = _runs(draft, limits.working)
    unwritten = [unwritten_note(draft, fold, "run") for fold in folds]
    room = limits.target - draft.size + sum(fold.tokens for fold in folds)
    budget = room - draft.notes_tokens(with_lines(note, ()) for note in unwritten)
    smaller: list[tuple[Fold, Note]] = []
    for _ in range(_ATTEMPTS):
        notes = fit_outlines(draft, unwritten, budget, limits.lasting)
        pairs = list(zip(folds, notes, strict=True))
        smaller = [(fold, note) for fold, note in pairs if draft.notes_tokens([note]) < fold.tokens]
        excess = sum(min(fold.tokens, draft.notes_tokens([note])) for fold, note in pairs) - room
        if excess <= 0 or budget <= 0:
            break
        budget -= excess + int(budget * _LEAST_CORRECTION) + 1
    for fold, note in smaller:
        apply_outline(draft, fold, note)
    remove_ended_jobs(draft)


def _runs(draft: Draft, end: int) -> list[Fold]:
    """The runs before a turn, but for those that are in a prefix or a block, or whose summary a model wrote."""
    history = draft.history
    # A prompt that a host inserts can lie inside a note. If it ended a run, two folds would share that note.
    noted = {
        n: note.kind for note in draft.notes for n in range(history.turn_at(note.start), history.turn_at(note.end))
    }

    def is_in_run(number: int) -> bool:
        if number in noted:
            return noted[number] not in ("prefix", "block")
        turn = history.turns[number]
        return turn.role == "step" or draft.is_host_turn(number) or draft.is_gone(turn)

    runs = [list(run) for is_run, run in groupby(range(draft.first_turn, end), is_in_run) if is_run]
    folds = (find_fold(draft, run[0], run[-1] + 1) for run in runs)
    return [fold for fold in folds if fold and (fold.steps or not _has_model_summary(fold))]


def _has_model_summary(fold: Fold) -> bool:
    return any(line.section == "summary" for line in lines_of(fold.notes))


def summarise_prefix(context: StageContext) -> None:
    """Keeps one rolling summary of the oldest work. It ends at a prompt, as early as the target allows."""
    draft, limits = context.draft, context.limits
    # It takes replies from their places between the prompts, which is too much to pay for a near miss of the target.
    if any(note.kind == "run" for note in draft.notes) and draft.size <= min(limits.fit, limits.target + limits.notes):
        return
    # Stop at the live request if that is enough: it then follows the summary, and earlier requests look finished.
    before_live = min(limits.working, draft.live_request or limits.working)
    for end in sorted({_enough(context, before_live), before_live, limits.working}):
        if not context.is_done and (fold := find_fold(draft, draft.first_turn, end)):
            fold_prefix(draft, fold, limits.notes, limits.lasting)


def _enough(context: StageContext, end: int) -> int:
    """The first prompt before turn `end` at which a summary of all that precedes it should meet the target."""
    draft, limits, history = context.draft, context.limits, context.draft.history
    needed = draft.size - limits.target + limits.notes + limits.notes // 2
    first = max((history.turn_at(note.end) for note in draft.notes if note.kind == "prefix"), default=draft.first_turn)
    needed -= draft.notes_tokens(note for note in draft.notes if note.kind == "prefix")
    for prompt in (number for number in draft.prompts if first < number < end):
        if (fold := find_fold(draft, first, prompt)) and (needed := needed - fold.tokens) <= 0:
            return prompt
        first = prompt
    return end
