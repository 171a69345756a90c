"""The base class of block formats that can carry Anthropic's cache markers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Part
from turnfold_engine.formats.base import Violation
from turnfold_engine.formats.blocks import BlockFormat
from turnfold_engine.formats.paths import at, delete_path, get_path, set_path

MAX_MARKERS = 4
REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")


class MarkedFormat(BlockFormat):
    marker_field: ClassVar[tuple[str, ...]] = ("cache_control",)
    markable_types: ClassVar[tuple[str, ...]]

    def marker(self, node: Any) -> Any:
        return get_path(node, *self.marker_field)

    def text_block(self, text: str, marker: Any = None) -> Json:
        block = super().text_block(text)
        if marker:
            set_path(block, self.marker_field, marker)
        return block

    def with_message_marker(self, message: Json, parts: list[Part]) -> list[Part]:
        """A marker on the message itself counts as a marker on its last part."""
        if parts and not parts[-1].marker and (marker := self.marker(message)):
            parts[-1] = replace(parts[-1], marker=marker)
        return parts

    def remove(self, message: Json, part: Part) -> None:
        if part.marker and not any(self._markers([at(message, part.path)])):
            delete_path(message, *self.marker_field)  # the engine moves the marker, so it must not stay here too
        super().remove(message, part)

    def mark(self, message: Json, marker: Any) -> bool:
        content = message.get("content")
        blocks = [self.text_block(content)] if isinstance(content, str) else content or []
        # The last block already has the message's own marker, if there is one.
        end = len(blocks) - 1 if self.marker(message) else len(blocks)
        for index in reversed(range(end)):
            block = blocks[index]
            if block["type"] not in self.markable_types or _refuses_marker(block) or any(self._markers([block])):
                continue
            before, after = self._markers(blocks[:index]), self._markers(blocks[index:])
            if _in_order([*before, marker, *after, *filter(None, [self.marker(message)])]):
                set_path(block, self.marker_field, marker)
                message["content"] = blocks
                return True
        return False

    def check_markers(self, messages: Sequence[Json]) -> Iterator[Violation]:
        count, previous = 0, None
        for index, message in enumerate(messages):
            for node in self._marked([message]):
                count += 1
                if count > MAX_MARKERS:
                    yield Violation(index, "marker-count", f"more than {MAX_MARKERS} cache markers")
                if previous and not _in_order([previous, self.marker(node)]):
                    yield Violation(index, "marker-order", "a one-hour cache marker follows a five-minute one")
                if _refuses_marker(node):
                    yield Violation(index, "marker-placement", "a cache marker is on reasoning or empty text")
                previous = self.marker(node)

    def _markers(self, nodes: Iterable[Any]) -> Iterator[Any]:
        return map(self.marker, self._marked(nodes))

    def _marked(self, nodes: Iterable[Any]) -> Iterator[Json]:
        """The messages, blocks and blocks inside results that have a marker, in the order of the prompt."""
        for node in nodes:
            inner = get_path(node, "content") or get_path(node, *self.result_content)
            if isinstance(inner, list):
                yield from self._marked(inner)
            if self.marker(node):
                yield node


def _refuses_marker(block: Json) -> bool:
    return block.get("type") in REASONING_TYPES or (block.get("type") == "text" and not block.get("text"))


def _in_order(markers: list[Any]) -> bool:
    return all(get_path(first, "ttl") == "1h" or get_path(second, "ttl") != "1h" for first, second in pairwise(markers))
