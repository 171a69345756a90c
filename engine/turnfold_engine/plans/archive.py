"""The originals that a plan takes out of the view, and the handles that recall them."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from turnfold_engine.base.hashing import DIGEST_BYTES, as_handle, digest_of
from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Note, Plan
from turnfold_engine.history.history import History
from turnfold_engine.model_text import wording
from turnfold_engine.plans.matching import Match, newly_edited

OriginalKind: TypeAlias = Literal["text", "media", "range"]


class Original(NamedTuple):
    handle: str
    kind: OriginalKind
    text: str  # for a range, the JSON list of its members


class RangeMember(NamedTuple):
    label: str
    handle: str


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
    found = [original(part) for at in newly_edited(history, stored, plan) for part in _with_embedded(history.parts[at])]
    archived = {"", *(note.handle for note in earlier.notes)}
    listed = {note.start: note for note in earlier.notes if note.handle and note.start < note.end <= shared}
    found += [each for note in plan.notes if note.handle not in archived for each in _range(history, note, listed)]
    # A model's summary is archived too, so that it can be searched, and recalled after a later one replaces it.
    summaries = (note for note in plan.notes if note.lines and note.lines[0].section == "summary")
    found += [original(Part(Kind.CONTEXT, (), note.text)) for note in summaries if note not in earlier.notes]
    return list({each.handle: each for each in found}.values())


def members(of: Original) -> list[RangeMember]:
    return msgspec.json.decode(of.text, type=list[RangeMember]) if of.kind == "range" else []


def recalled(wanted: Original, held: Mapping[str, Original]) -> str:
    """An original's text. For a range, `held` must have its members by handle, and those of any range among them."""
    if wanted.kind != "range":
        return wanted.text
    entries, waiting = [], members(wanted)[::-1]
    while waiting:
        member = waiting.pop()
        if held[member.handle].kind == "range":
            waiting += members(held[member.handle])[::-1]
        else:
            entries.append(entry(member.label, held[member.handle]))
    return "".join(entries)


def entry(heading: str, shown: Original) -> str:
    """One part as a range or a transcript shows it. Media is only named, since a model cannot read base64."""
    return wording.archive_entry(heading, shown.handle, shown.text if shown.kind == "text" else "")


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
