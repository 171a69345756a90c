"""Removes the oldest exchanges of a chat so long that the user's own words crowd the room."""

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import apply_outline, find_fold, unwritten_note
from turnfold_engine.pruning.edits.outline import fit_outlines
from turnfold_engine.pruning.ladder.stage import StageContext

# These are shares of the room. Past the first, the prompts leave so little that plans would follow one another closely.
_CROWDED_SHARE = 0.55
_KEPT_SHARE = 0.2
_PASTE_SHARE = 0.02  # A prompt counts for no more than this: a long paste is truncated instead, and only to fit.


def remove_oldest_exchanges(context: StageContext) -> None:
    """The first request stays, and so do the recent prompts. All between them is folded into the prefix summary."""
    draft, limits, history = context.draft, context.limits, context.draft.history
    turns = (history.turns[number] for number in draft.prompts[1:-1])
    if sum(sum(draft.tokens[turn.start : turn.end]) for turn in turns) <= limits.fit * _CROWDED_SHARE:
        return
    words = {number: _words(draft, number) for number in draft.prompts[1:-1]}
    sizes = {number: min(draft.tokens_at(own), int(limits.fit * _PASTE_SHARE)) for number, own in words.items() if own}
    remaining = sum(sizes.values())
    if draft.policy.bypass_summaries or remaining <= limits.fit * _CROWDED_SHARE:
        return
    removed: list[int] = []
    for number, tokens in sizes.items():
        if remaining <= limits.fit * _KEPT_SHARE or number >= limits.working:
            break
        removed.append(number)
        remaining -= tokens
    if not removed:
        return
    end = next(number for number in draft.prompts if number > removed[-1])
    if (fold := find_fold(draft, draft.first_turn, end)) is None:
        return
    # A prompt next to a step that stays must stay too, or that step would seem to answer another.
    beside = {history.turn_at(turn.start) + offset for turn in fold.staying for offset in (-1, 1)}
    positions = [at for number in removed if number not in beside for at in words[number]]
    start, stop = min([fold.start, *positions]), max([fold.end, *(history.turns[n].end for n in removed)])
    fold = fold._replace(start=start, end=stop, positions=[*fold.positions, *positions])
    remark = Line(start, "note", wording.USER_TEXT_REMOVED)
    is_said = any(line.text == remark.text for note in fold.notes for line in note.lasting)
    unwritten = unwritten_note(draft, fold, "prefix", [] if is_said else [remark])
    apply_outline(draft, fold, *fit_outlines(draft, [unwritten], limits.notes, limits.lasting))


def _words(draft: Draft, number: int) -> list[int]:
    """The positions of what the user wrote in a turn, if it is shown and may be removed."""
    turn = draft.history.turns[number]
    if number < draft.first_turn or not draft.protected.isdisjoint(turn.positions):
        return []
    return [at for at in draft.shown(turn, Kind.PROSE) if at not in draft.host_texts]
