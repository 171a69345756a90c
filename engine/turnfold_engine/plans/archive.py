"""The originals that a plan takes out of the view, and the handles that recall them."""

import re
from collections.abc import Iterator, Mapping

import msgspec

from turnfold_engine.base.hashing import DIGEST_BYTES, as_handle, digest_of
from turnfold_engine.base.originals import Original, RangeMember, Source, sources_original
from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Note, Plan
from turnfold_engine.history.conventions import Conventions
from turnfold_engine.history.history import History
from turnfold_engine.model_text import wording
from turnfold_engine.plans.matching import Match, newly_edited

_TARGET_CHARS = 200
_SPEAKERS = {Kind.PROSE: "user", Kind.REPLY: "assistant", Kind.REASONING: "assistant", Kind.CONTEXT: "host"}
_RECALLED = re.compile(r"\d{15}|\bb\d+\b")  # A host may have a `recall` tool of its own, which takes no handle.


def original(part: Part) -> Original:
    if part.media:
        return Original(part.handle, "media", part.media.as_url)
    return Original(part.handle, "text", part.text)


def range_handle(history: History, start: int, end: int) -> str:
    first, last = history.index_of(start), history.index_of(end - 1)
    return as_handle(digest_of((first, start, end, history.digests[first * DIGEST_BYTES : (last + 1) * DIGEST_BYTES])))


def label(history: History, position: int) -> str:
    return wording.part_label(history.index_of(position), history.parts[position])


def new_originals(history: History, stored: Match, plan: Plan) -> list[Original]:
    """The originals that must be stored before a view of `plan` is returned."""
    earlier, shared = stored.plan, history.starts[stored.shared]
    edited = newly_edited(history, stored, plan)
    found = [original(part) for at in edited for part in _with_embedded(history.parts[at])]
    archived = {"", *(note.handle for note in earlier.notes)}
    listed = {note.start: note for note in earlier.notes if note.handle and note.start < note.end <= shared}
    found += [each for note in plan.notes if note.handle not in archived for each in _range(history, note, listed)]
    # A model's summary is archived too, so that it can be searched, and recalled after a later one replaces it.
    lines = (line for note in plan.notes if note not in earlier.notes for line in note.lines)
    found += [original(Part(Kind.CONTEXT, (), line.text)) for line in lines if line.section == "summary"]
    by_handle = {each.handle: each for each in found}
    listed_sources = []
    for source in _sources(history, set(edited), Conventions(plan.policy.conventions)):
        if not _is_lookup(source):
            listed_sources.append(source)
            continue
        for handle in by_handle.keys() & {source.input or "", source.output}:
            by_handle[handle] = by_handle[handle]._replace(kind="lookup")
    return list(by_handle.values()) + ([sources_original(listed_sources, plan.trigger)] if listed_sources else [])


def _sources(history: History, positions: set[int], conventions: Conventions) -> Iterator[Source]:
    parts = history.parts
    for number in sorted({history.turn_at(at) for at in positions}):
        turn = history.turns[number]
        for at in turn.positions:
            if at in positions and (speaker := _SPEAKERS.get(parts[at].kind)):
                yield Source(history.index_of(at), speaker, parts[at].handle)
        for call, result, _ in turn.tools:
            output = "" if result is None else parts[result].handle
            if call is not None and (call in positions or result in positions):
                target = conventions.target(parts[call])[:_TARGET_CHARS]
                yield Source(history.index_of(call), parts[call].name, output, parts[call].handle, target)
            elif result is not None and result in positions:
                yield Source(history.index_of(result), parts[result].name, output, "")


def _is_lookup(source: Source) -> bool:
    """A host may put a prefix before a tool's name."""
    name = source.name
    return name.endswith("search_context") or (name.endswith("recall") and bool(_RECALLED.search(source.target)))


def entry(heading: str, shown: Original) -> str:
    """One part as a range or a transcript shows it. Media is only named, since a model cannot read base64."""
    text = "" if shown.kind == "media" else shown.text
    return f"## {heading} ({shown.handle})\n{text}\n\n"


def _with_embedded(part: Part) -> tuple[Part, ...]:
    return (part, *part.embedded_parts)


def _range(history: History, note: Note, earlier: Mapping[int, Note]) -> Iterator[Original]:
    """A stretch that an earlier note covers is listed by that note's handle, so that no part is listed twice."""
    listed, at = [], note.start
    while at < note.end:
        inner = earlier.get(at)
        # The handle of a note that was shifted recalls its turns as they were, which may not be as they are.
        if inner and inner.end <= note.end and inner.handle == range_handle(history, inner.start, inner.end):
            listed.append(RangeMember("", inner.handle))
            at = inner.end
            continue
        for part in _with_embedded(history.parts[at]):
            if (member := original(part)).text or part.kind is Kind.RESULT:
                listed.append(RangeMember(wording.part_label(history.index_of(at), part), member.handle))
                yield member
        at += 1
    yield Original(note.handle, "range", msgspec.json.encode(listed).decode())
