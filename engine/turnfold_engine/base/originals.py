"""What an archive holds: texts and files, lists of them, and where each came from."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from turnfold_engine.base.hashing import digest
from turnfold_engine.base.parts import to_json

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


def members(of: Original) -> list[RangeMember]:
    return msgspec.json.decode(of.text, type=list[RangeMember]) if of.kind == "range" else []


def sources_original(sources: list[Source], trigger: int) -> Original:
    tools = sorted({each.name for each in sources if each.input is not None})
    text = msgspec.json.Encoder().encode_lines([_Heading(SOURCES_TERM, trigger, tools), *sources])
    return Original(f"s{digest(text).hex()}", "sources", text.decode())
