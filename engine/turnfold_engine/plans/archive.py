"""The originals that a plan takes out of the view, and the handles that recall them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from turnfold_engine.base.hashing import DIGEST_BYTES, as_handle, digest, digest_of
from turnfold_engine.base.parts import Kind, Part, to_json
from turnfold_engine.base.plan import Note, Plan
from turnfold_engine.history.conventions import Conventions
from turnfold_engine.history.history import History
from turnfold_engine.model_text import wording
from turnfold_engine.plans.matching import Match, newly_edited

# Only "text" is searched. A "lookup" is the text of the model's own search or recall, which would be a false hit.
OriginalKind: TypeAlias = Literal["text", "lookup", "media", "range", "sources"]

SOURCES_TERM = "turnfold:sources"  # A search for this alone gives the originals of the kind "sources".
_TARGET_CHARS = 200
_SPEAKERS = {Kind.PROSE: "user", Kind.REPLY: "assistant", Kind.REASONING: "assistant", Kind.CONTEXT: "host"}
_RECALLED = re.compile(r"\d{15}|\bb\d+\b")  # A host may have a `recall` tool of its own, which takes no handle.


class Original(NamedTuple):
    handle: str
    kind: OriginalKind
    text: str  # for a range, the JSON list of its members


class RangeMember(NamedTuple):
    label: str
    handle: str


class Source(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Where texts came from. It is stored apart from them, because equal texts of different calls share a handle."""

    index: int  # of the message
    name: str  # the tool's, or else the speaker
    output: str  # the handle of the result, or of what was said
    input: str | None = None  # None if it is no tool call
    target: str = ""


class _Heading(NamedTuple):
    term: str
    trigger: int  # It tells the window's size to a server that has neither a view nor a record.
    tools: list[str]


class Sources:
    """A conversation's sources. Each plan stores a heading, and a line for each, so a search decodes only a few."""

    def __init__(self, found: Iterable[Original]) -> None:
        texts = [each.text.partition("\n") for each in found if each.kind == "sources"]
        headings = [msgspec.json.decode(heading, type=_Heading) for heading, _, _ in texts]
        self.trigger = headings[-1].trigger if headings else 0
        self.tools = {tool for heading in headings for tool in heading.tools}
        self._lines = "".join(lines for _, _, lines in texts)

    def having(self, value: str) -> list[Source]:
        """Those with this handle or name, the oldest first. A call that left the view in two plans is given once."""
        lines, field, found, end = self._lines, to_json(value), dict[str, None](), 0
        while (at := lines.find(field, end)) >= 0:
            end = lines.index("\n", at)
            found[lines[lines.rfind("\n", 0, at) + 1 : end]] = None
        sources = _SOURCE_DECODER.decode_lines("\n".join(found))
        return [each for each in sources if value in (each.name, each.input, each.output)]


_SOURCE_DECODER = msgspec.json.Decoder(Source)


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
    summaries = (note for note in plan.notes if note.lines and note.lines[0].section == "summary")
    found += [original(Part(Kind.CONTEXT, (), note.text)) for note in summaries if note not in earlier.notes]
    by_handle = {each.handle: each for each in found}
    listed_sources = []
    for source in _sources(history, set(edited), Conventions(plan.policy.conventions)):
        if not _is_lookup(source):
            listed_sources.append(source)
            continue
        for handle in by_handle.keys() & {source.input or "", source.output}:
            by_handle[handle] = by_handle[handle]._replace(kind="lookup")
    if not listed_sources:
        return list(by_handle.values())
    tools = sorted({each.name for each in listed_sources if each.input is not None})
    text = msgspec.json.Encoder().encode_lines([_Heading(SOURCES_TERM, plan.trigger, tools), *listed_sources])
    return [*by_handle.values(), Original(f"s{digest(text).hex()}", "sources", text.decode())]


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
    return wording.archive_entry(heading, shown.handle, "" if shown.kind == "media" else shown.text)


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
