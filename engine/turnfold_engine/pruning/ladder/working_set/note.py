"""Writes the working set out: each excerpt under its source, and marked if its file has changed since."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from turnfold_engine.base.plan import Line, Note
from turnfold_engine.model_text import wording
from turnfold_engine.plans.archive import original
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.ladder.working_set.sources import Source

_TARGET_CHARS = 160


def working_set_note(
    draft: Draft, position: int, lines: Sequence[Line], sources: Mapping[int, Source], edited_at: Mapping[str, int]
) -> Note:
    """`edited_at` has the position of the latest edit to each file, by its name."""
    ordered = sorted(lines, key=lambda line: (line.position, int(line.subject or 0)))
    topics: dict[str, list[str]] = {}
    index: dict[str, list[str]] = {}
    for at, group in groupby(ordered, attrgetter("position")):
        source, own = sources[at], list(group)
        handle = original(draft.history.parts[at]).handle
        if pieces := [line for line in own if line.section == "excerpt"]:
            is_stale = source.kind != "command" and any(edited_at.get(file, 0) > at for file in source.files)
            heading = wording.excerpt_heading(source.kind, handle, is_stale=is_stale)
            topics.setdefault(source.topic, []).extend([heading, *_with_gaps(pieces)])
        if names := [line.text for line in own if line.section == "name"]:
            index.setdefault(source.topic, []).append(f"{handle}: {' '.join(names)}")
    excerpts = [wording.excerpts(wording.quoted(topic, _TARGET_CHARS), texts) for topic, texts in topics.items()]
    names = [f"{wording.quoted(topic, _TARGET_CHARS)} {'; '.join(found)}" for topic, found in index.items()]
    return Note("working-set", position, position, "", wording.working_set(excerpts, names), tuple(ordered))


def _with_gaps(pieces: Sequence[Line]) -> Iterator[str]:
    following = 1
    for piece in pieces:
        if (first := int(piece.subject)) != following:
            yield wording.gap(first)
        yield wording.escape_marks(piece.text)
        following = first + piece.text.count("\n") + 1
