"""Looks up where an archive's texts came from."""

from collections.abc import Iterable

import msgspec

from turnfold_engine.base.originals import Original, Source, SourcesHeading
from turnfold_engine.base.parts import to_json

_SOURCE_DECODER = msgspec.json.Decoder(Source)


class Sources:
    """A conversation's sources. Each plan stores a heading, and a line for each, so a search decodes only a few."""

    def __init__(self, found: Iterable[Original]) -> None:
        texts = [each.text.partition("\n") for each in found if each.kind == "sources"]
        headings = [msgspec.json.decode(heading, type=SourcesHeading) for heading, _, _ in texts]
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
