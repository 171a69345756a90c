"""Builds a note out of its lines."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter

from msgspec.structs import replace

from turnfold_engine.base.plan import Line, Note, NoteKind, Section
from turnfold_engine.model_text import outline_text
from turnfold_engine.plans.archive import range_handle
from turnfold_engine.pruning.edits.draft import Draft

# No summary may cut these. When they outgrow their own budget, the sections that are listed last go first.
LASTING: tuple[Section, ...] = ("answer", "job", "user", "rule", "skill", "link", "note")


def lines_of(notes: Iterable[Note]) -> list[Line]:
    """The lines that a later note can take over. A working set has none."""
    return [line for note in notes if note.handle for line in (*note.lasting, *note.lines)]


def split_lasting(lines: Iterable[Line]) -> tuple[list[Line], list[Line]]:
    """Returns the lines that a summary may cut, and those that it may not, each sorted by position."""
    ordered = sorted(lines, key=attrgetter("position"))
    return [x for x in ordered if x.section not in LASTING], [x for x in ordered if x.section in LASTING]


def make_note(
    draft: Draft, kind: NoteKind, start: int, end: int, body: str, lines: Sequence[Line], lasting: Sequence[Line]
) -> Note:
    """A note whose body a model wrote. The lines that are not from that body follow it."""
    handle = range_handle(draft.history, start, end)
    text = outline_text.note(kind, handle, [*lasting, *(x for x in lines if x.section != "summary")], body)
    return Note(kind, start, end, handle, text, tuple(lines), tuple(lasting))


def outline_note(draft: Draft, kind: NoteKind, start: int, end: int, lines: Iterable[Line]) -> Note:
    """A note whose body is its lines, in order."""
    return with_lines(Note(kind, start, end, range_handle(draft.history, start, end), ""), lines)


def with_lines(note: Note, lines: Iterable[Line]) -> Note:
    listed, lasting = split_lasting(lines)
    text = outline_text.note(note.kind, note.handle, (*lasting, *listed))
    return Note(note.kind, note.start, note.end, note.handle, text, tuple(listed), tuple(lasting))


def is_ended_skill(draft: Draft, line: Line) -> bool:
    """A skill is in force only for the request that it was loaded for."""
    return line.section == "skill" and line.position < draft.live_positions.start


def lasting_lines(draft: Draft, section: Section) -> list[Line]:
    """Those of one section in all the draft's notes, in order."""
    return [line for note in draft.notes for line in note.lasting if line.section == section]


def remove_lasting(draft: Draft, lines: Sequence[Line]) -> None:
    """Takes lines out of their notes. The rest of a note's text is left as it is, since a model may have written it."""
    for note in [note for note in draft.notes if any(line in lines for line in note.lasting)]:
        text = note.text
        for line in (line for line in note.lasting if line in lines):
            text = text.replace(f"\n{line.text}", "", 1)
        lasting = tuple(line for line in note.lasting if line not in lines)
        draft.replace_notes([note], [replace(note, text=text, lasting=lasting)])


def remove_ended_jobs(draft: Draft) -> None:
    """A note that is not written again must not go on saying that a job runs, once a later note has its outcome."""
    if jobs := [line for line in lasting_lines(draft, "job") if line.subject]:
        latest = {line.subject: line for line in lines_of(draft.notes)}
        remove_lasting(draft, [line for line in jobs if latest[line.subject].position > line.position])


def line_tokens(draft: Draft, line: Line) -> int:
    return _cached_count(draft.history.reader.tokenizer.count, line.text) + 1


@lru_cache(maxsize=1024)
def _cached_count(count: Callable[[str], int], text: str) -> int:
    """Cached, because a plan fits the same lines to several budgets."""
    return count(text)
