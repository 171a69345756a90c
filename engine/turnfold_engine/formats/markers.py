"""The base class of block formats that can carry cache markers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from typing import Any, ClassVar

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Marker, Part
from turnfold_engine.formats.blocks import BlockFormat
from turnfold_engine.formats.paths import at, delete_path, get_path, set_path
from turnfold_engine.formats.rules import Clue, Reading, Violation, in_order

REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")
# OpenAI's markers go only on what the model is given, and neither their number nor their order is limited.
OPENAI_MARKERS = ("prompt_cache_breakpoint", "promptCacheBreakpoint")


class MarkedFormat(BlockFormat):
    marker_fields: ClassVar[tuple[str, ...]] = ("cache_control", "prompt_cache_breakpoint", "copilot_cache_control")
    markable_types: ClassVar[tuple[str, ...]]

    def marker(self, node: Any) -> Marker | None:
        if not isinstance(node, dict) or node.keys().isdisjoint(self.marker_fields):
            return None
        return {(field,): value for field in self.marker_fields if (value := node.get(field))} or None

    def text_block(self, text: str, marker: Marker | None = None) -> Json:
        block = super().text_block(text)
        put_marker(block, marker or {})
        return block

    def with_message_marker(self, message: Json, parts: list[Part]) -> list[Part]:
        """A marker on the message itself counts as a marker on its last part."""
        if parts and not parts[-1].marker and (marker := self.marker(message)):
            parts[-1] = replace(parts[-1], marker=marker)
        return parts

    def remove(self, message: Json, part: Part) -> None:
        if part.marker and not any(self._marked([at(message, part.path)])):
            for path in part.marker:  # the engine moves the marker, so it must not stay on the message too
                delete_path(message, *path)
        super().remove(message, part)

    def mark(self, message: Json, marker: Marker) -> bool:
        return self.mark_content(message, "content", marker)

    def mark_content(self, message: Json, key: str, marker: Marker) -> bool:
        if message.get("role") == "assistant" and not _anthropic_value(marker):
            return False
        content = message.get(key)
        blocks = [self.text_block(content)] if isinstance(content, str) else content or []
        # The last block already has the message's own marker, if there is one.
        end = len(blocks) - 1 if self.marker(message) else len(blocks)
        for index in reversed(range(end)):
            block = blocks[index]
            if block["type"] not in self.markable_types or _refuses_marker(block) or any(self._marked([block])):
                continue
            before, after = (map(self.marker, self._marked(side)) for side in (blocks[:index], blocks[index:]))
            values = filter(None, map(_anthropic_value, [*before, marker, *after, self.marker(message)]))
            if all(starmap(in_order, pairwise(values))):
                put_marker(block, marker)
                message[key] = blocks
                return True
        return False

    def clues(self, message: Json, reading: Reading) -> Iterator[Clue]:
        for node in self._marked([message]):
            if value := _anthropic_value(self.marker(node)):
                yield "marker", value

    def misplaced_markers(self, messages: Sequence[Json]) -> Iterator[Violation]:
        for index, message in enumerate(messages):
            for _ in filter(_refuses_marker, self._marked([message])):
                yield Violation(index, "marker-placement", "a cache marker is on reasoning or empty text")

    def _marked(self, nodes: Iterable[Any]) -> Iterator[Json]:
        """The messages, blocks and blocks inside results that have a marker, in the order of the prompt."""
        for node in nodes:
            if not isinstance(node, dict):
                continue
            content = node.get("content") or get_path(node, "source", "content")  # a document may be made of blocks
            if not content and self.result_content[0] in node:
                content = get_path(node, *self.result_content)
            if isinstance(content, list):
                yield from self._marked(content)
            if isinstance(calls := node.get("tool_calls"), list):
                yield from self._marked(calls)
            if self.marker(node):
                yield node


def put_marker(node: Json, marker: Marker) -> None:
    for path, value in marker.items():
        set_path(node, path, value)


def _anthropic_value(marker: Marker | None) -> Any:
    """A host may spell one marker for several providers. This is the first that follows Anthropic's rules."""
    return next((value for path, value in (marker or {}).items() if path[-1] not in OPENAI_MARKERS), None)


def _refuses_marker(block: Json) -> bool:
    return block.get("type") in REASONING_TYPES or (
        block.get("type") in ("text", "input_text") and not block.get("text")
    )
