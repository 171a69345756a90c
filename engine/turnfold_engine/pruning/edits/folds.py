"""Replaces whole steps with one note, which holds an outline. The user's words and all that is protected stay."""

from collections.abc import Sequence
from typing import NamedTuple

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line, Note, NoteKind
from turnfold_engine.history.turns import Turn
from turnfold_engine.plans.archive import range_handle
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.lines import said_lines, turn_lines
from turnfold_engine.pruning.edits.notes import lines_of
from turnfold_engine.pruning.edits.outline import fit_outlines
from turnfold_engine.pruning.edits.stubs import shrink


class Fold(NamedTuple):
    """A range of turns, and what folding it would take out."""

    start: int
    end: int
    steps: list[Turn]
    staying: list[Turn]
    positions: list[int]
    notes: list[Note]
    tokens: int


def find_fold(draft: Draft, first: int, end: int) -> Fold | None:
    """The fold of the turns numbered from `first` up to `end`, or None if it would remove nothing."""
    history = draft.history
    steps, staying, positions = [], [], []
    shown = draft.turns_shown(first, end)
    leaving = draft.leaving_together(shown)
    for number in shown:
        turn = history.turns[number]
        if turn.role == "step" and number not in leaving:
            staying.append(turn)
        elif removed := [at for at in turn.positions if _is_removable(draft, turn, at)]:
            steps.append(turn)
            positions += removed
    inner = draft.notes_within(history.turn_start(first), history.turn_start(end))
    if not steps and not inner:
        return None
    # The note goes right after the last thing removed, where a user-side message is always valid.
    spans: list[Turn | Note] = [*steps, *inner]
    tokens = draft.tokens_at(positions) + draft.notes_tokens(inner)
    return Fold(min(x.start for x in spans), max(x.end for x in spans), steps, staying, positions, inner, tokens)


def unwritten_note(draft: Draft, fold: Fold, kind: NoteKind, more: Sequence[Line] = ()) -> Note:
    """A note with every line that the fold has, and no text yet. `fit_outlines` writes that."""
    found = [line for turn in fold.steps for line in (*said_lines(draft, turn), *turn_lines(draft, turn))]
    lines = (*lines_of(fold.notes), *found, *more)
    return Note(kind, fold.start, fold.end, range_handle(draft.history, fold.start, fold.end), "", lines)


def fold_prefix(draft: Draft, fold: Fold, budget: int, lasting_budget: int) -> None:
    """Replaces the fold's steps with an outline of about `budget` tokens, unless that would save nothing."""
    [note] = fit_outlines(draft, [unwritten_note(draft, fold, "prefix")], budget, lasting_budget)
    if draft.notes_tokens([note]) < fold.tokens:
        apply_outline(draft, fold, note)


def apply_outline(draft: Draft, fold: Fold, note: Note) -> None:
    apply_fold(draft, fold, note)
    for tool in (tool for turn in fold.staying for tool in turn.tools):
        shrink(draft, tool)


def apply_fold(draft: Draft, fold: Fold, note: Note) -> None:
    draft.drop(fold.positions)
    draft.replace_notes(fold.notes, [note])


def _is_removable(draft: Draft, turn: Turn, position: int) -> bool:
    if draft.is_dropped(position) or position in draft.protected:
        return False
    if position in draft.host_texts:
        return turn.role != "system" and turn.start > 0
    return turn.role == "step" and draft.history.parts[position].kind not in (Kind.PROSE, Kind.CONTEXT)
