"""What an archive holds: texts and files, lists of them, and where each came from."""

from typing import Literal, NamedTuple, TypeAlias

import msgspec

from turnfold_engine.base.hashing import digest

# Only "text" is searched. A "lookup" is the text of the model's own search or recall, which would be a false hit.
OriginalKind: TypeAlias = Literal["text", "lookup", "media", "range", "sources"]

SOURCES_TERM = "turnfold:sources"  # A search for this alone gives the originals of the kind "sources".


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


class SourcesHeading(NamedTuple):
    """The first line of an original of the kind "sources". Each later line is a `Source`."""

    term: str
    trigger: int  # It tells the window's size to a server that has neither a view nor a record.
    tools: list[str]


def members(of: Original) -> list[RangeMember]:
    return msgspec.json.decode(of.text, type=list[RangeMember]) if of.kind == "range" else []


def sources_original(sources: list[Source], trigger: int) -> Original:
    tools = sorted({each.name for each in sources if each.input is not None})
    text = msgspec.json.Encoder().encode_lines([SourcesHeading(SOURCES_TERM, trigger, tools), *sources])
    return Original(f"s{digest(text).hex()}", "sources", text.decode())
