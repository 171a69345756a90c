"""Replaces whole steps with one note, which holds an outline. The user's words and all that is protected stay."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line, Note, NoteKind
from turnfold_engine.history.turns import Turn
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits import notes
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.notes import line_tokens
from turnfold_engine.pruning.edits.protection import is_own_note
from turnfold_engine.pruning.edits.stubs import shrink

_OUTLINE_SHARE = 0.2  # the largest share of a run's tokens that its outline may take
_MIN_OUTLINE = 120
_REMARK_CHARS = 160
_CONCLUSION_CHARS = 400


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
    for number in draft.turns_shown(first, end):
        turn = history.turns[number]
        if turn.role == "step" and draft.must_stay(number):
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


def fold_with_outline(draft: Draft, fold: Fold, kind: NoteKind, budget: int) -> None:
    """Replaces the fold's steps with an outline of at most `budget` tokens, unless that would save nothing."""
    found = [line for turn in fold.steps for line in (*said_lines(draft, turn), *notes.tool_lines(draft, turn))]
    lines, lasting = notes.split_lasting([*notes.lines_of(fold.notes), *found])
    allowance = budget if kind == "prefix" else min(budget, max(_MIN_OUTLINE, int(fold.tokens * _OUTLINE_SHARE)))
    lines = choose_lines(draft, lines, allowance)
    lasting = notes.newest_within(draft, lasting, notes.LASTING_BUDGETS * budget)
    note = notes.make_note(draft, kind, fold.start, fold.end, wording.outline(lines), lines, lasting)
    if draft.notes_tokens([note]) < fold.tokens:
        apply_fold(draft, fold, note)
        for tool in (tool for turn in fold.staying for tool in turn.tools):
            shrink(draft, tool)


def apply_fold(draft: Draft, fold: Fold, note: Note) -> None:
    draft.drop(fold.positions)
    draft.replace_notes(fold.notes, [note])


def _is_removable(draft: Draft, turn: Turn, position: int) -> bool:
    if draft.is_dropped(position) or position in draft.protected:
        return False
    part = draft.history.parts[position]
    if turn.role == "step":
        return part.kind not in (Kind.PROSE, Kind.CONTEXT)
    return turn.role == "user" and is_own_note(part) and turn.start > 0


def said_lines(draft: Draft, turn: Turn) -> list[Line]:
    """A reply with no calls is a conclusion, and is given more room than a remark between calls."""
    most = _REMARK_CHARS if turn.tools else _CONCLUSION_CHARS
    replies = ((at, draft.history.parts[at].text.strip()) for at in draft.shown(turn, Kind.REPLY))
    return [Line(at, "said", wording.quoted(text, most)) for at, text in replies if text]


def choose_lines(draft: Draft, lines: Sequence[Line], budget: int) -> list[Line]:
    """Takes the newest line of each section in turn, within `budget` tokens, so that no section crowds out another."""
    latest = {line.subject or line: line for line in lines}
    ordered = sorted(latest.values(), key=lambda line: -line.position)
    sections = [[line for line in ordered if line.section == section] for section in wording.OUTLINE_HEADINGS]
    chosen = []
    for line in (line for row in zip_longest(*sections) for line in row if line):
        if (tokens := line_tokens(draft, line)) <= budget:
            chosen.append(line)
            budget -= tokens
        elif budget < tokens // 2:
            break
    return sorted(chosen, key=lambda line: line.position)
