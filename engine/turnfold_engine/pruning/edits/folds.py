"""Replaces whole steps with one note. The user's words and whatever must stay are left where they are."""

from typing import NamedTuple

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Note, NoteKind
from turnfold_engine.history.turns import Turn
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.notes import (
    LASTING_BUDGETS,
    lines_of,
    make_note,
    newest_within,
    split_lasting,
    tool_lines,
)
from turnfold_engine.pruning.edits.outline import choose_lines, outline_text, said_lines
from turnfold_engine.pruning.edits.protection import is_own_note
from turnfold_engine.pruning.edits.stubs import shrink

_DIGEST_SHARE = 0.2  # of what a run weighed
_LEAST_DIGEST = 120


class Fold(NamedTuple):
    """A range of turns, and what folding it would take out."""

    start: int
    end: int
    steps: list[Turn]
    staying: list[Turn]
    positions: list[int]
    notes: list[Note]
    weight: int


def find_fold(draft: Draft, first: int, end: int) -> Fold | None:
    """None when there is nothing to take out."""
    history = draft.history
    steps, staying, positions = [], [], []
    for number in draft.turns_shown(first, end):
        turn = history.turns[number]
        if turn.role == "step" and draft.must_stay(number):
            staying.append(turn)
        elif leaving := [at for at in turn.positions if _leaves(draft, turn, at)]:
            steps.append(turn)
            positions += leaving
    notes = draft.notes_within(history.turn_start(first), history.turn_start(end))
    if not steps and not notes:
        return None
    # The note goes right after something that is gone, where a user-side message is always valid.
    spans: list[Turn | Note] = [*steps, *notes]
    weight = draft.tokens_at(positions) + draft.notes_tokens(notes)
    return Fold(min(x.start for x in spans), max(x.end for x in spans), steps, staying, positions, notes, weight)


def fold_with_outline(draft: Draft, fold: Fold, kind: NoteKind, budget: int) -> None:
    """Does nothing unless it saves tokens."""
    found = [line for turn in fold.steps for line in (*said_lines(draft, turn), *tool_lines(draft, turn))]
    lines, lasting = split_lasting([*lines_of(fold.notes), *found])
    allowance = budget if kind == "prefix" else min(budget, max(_LEAST_DIGEST, int(fold.weight * _DIGEST_SHARE)))
    lines = choose_lines(draft, lines, allowance)
    lasting = newest_within(draft, lasting, LASTING_BUDGETS * budget)
    note = make_note(draft, kind, fold.start, fold.end, outline_text(lines), lines, lasting)
    if draft.notes_tokens([note]) < fold.weight:
        apply_fold(draft, fold, note)
        for tool in (tool for turn in fold.staying for tool in turn.tools):
            shrink(draft, tool)


def apply_fold(draft: Draft, fold: Fold, note: Note) -> None:
    draft.drop(fold.positions)
    draft.replace_notes(fold.notes, [note])


def _leaves(draft: Draft, turn: Turn, position: int) -> bool:
    if draft.is_dropped(position) or position in draft.protected:
        return False
    part = draft.history.parts[position]
    if turn.role == "step":
        return part.kind not in (Kind.PROSE, Kind.CONTEXT)
    return turn.role == "user" and is_own_note(part) and turn.start > 0
