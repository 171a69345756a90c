"""Builds notes out of lines, each of which states one fact about a removed part."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from turnfold_engine.base.plan import Line, Note, NoteKind
from turnfold_engine.history.turns import Turn
from turnfold_engine.model_text import wording
from turnfold_engine.plans.archive import range_handle
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.stubs import describe

# Links and tool notes may fill this many note budgets, about a quarter of the room. Then the oldest are removed.
LASTING_BUDGETS = 10
_LASTING = ("link", "note")


def tool_lines(draft: Draft, turn: Turn) -> list[Line]:
    """A line for each tool item and each link that a step shows."""
    tools = [tool for tool in turn.tools if not draft.is_dropped(tool.positions[0])]
    edits = ((at, draft.edits.get(at)) for at in turn.positions)
    links = [Line(at, "link", edit.text) for at, edit in edits if edit and edit.action == "link"]
    return [describe(draft, tool, input_shown=False) for tool in tools] + links


def lines_of(notes: Iterable[Note]) -> list[Line]:
    return [line for note in notes for line in (*note.lines, *note.lasting)]


def split_lasting(lines: Iterable[Line]) -> tuple[list[Line], list[Line]]:
    """Returns the lines that a summary may cut, and those that it may not, each sorted by position."""
    ordered = sorted(lines, key=attrgetter("position"))
    return [x for x in ordered if x.section not in _LASTING], [x for x in ordered if x.section in _LASTING]


def make_note(
    draft: Draft, kind: NoteKind, start: int, end: int, body: str, lines: Sequence[Line], lasting: Sequence[Line]
) -> Note:
    handle = range_handle(draft.history, start, end)
    text = wording.note(kind, handle, body, (line.text for line in lasting))
    return Note(kind, start, end, handle, text, tuple(lines), tuple(lasting))


def newest_within(draft: Draft, lines: Sequence[Line], budget: int) -> list[Line]:
    kept: list[Line] = []
    for line in reversed(lines):
        budget -= line_tokens(draft, line)
        if budget < 0:
            break
        kept.append(line)
    return kept[::-1]


def line_tokens(draft: Draft, line: Line) -> int:
    return draft.history.reader.tokenizer.count(line.text) + 1
