"""The base class of formats whose content is a string or a list of typed blocks."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Marker, Media, Part, Path, Role
from turnfold_engine.formats.base import Format
from turnfold_engine.formats.classes import BLOCKS
from turnfold_engine.formats.fields import objects, raise_bad_field, raise_invalid, required
from turnfold_engine.formats.opaque import ciphertext_in, media_in, opaque, opaque_text
from turnfold_engine.formats.paths import at, delete_at, get_path, replace_at
from turnfold_engine.formats.references import sources_in, tools_referenced
from turnfold_engine.formats.values import TEXT_KINDS, result


class BlockFormat(Format):
    text_types: ClassVar[tuple[str, ...]] = ("text",)  # new text blocks get the first of these types
    result_content: ClassVar[tuple[str, ...]] = ("content",)  # the path from a result to its string or blocks
    call_input: ClassVar[str] = "input"

    @abstractmethod
    def media(self, block: Json, path: Path) -> Media | None:
        """The image or file, if the block is one."""

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        """Read text, an attachment or an opaque block. A subclass reads its own block types first, then calls this."""
        kind, marker = block["type"], self.marker(block)
        if kind in self.text_types:
            return [Part(TEXT_KINDS[role], path, required(block, "text", str, path), marker=marker)]
        if media := self.media(block, path):
            return [Part(Kind.ATTACHMENT, path, media=media, marker=marker)]
        whole, block_class = self.opaque_block(block, path), self.block_classes.get(kind)
        return [replace(whole, lasting=block_class == "setting", unseen=block_class == "unseen")]

    def opaque_block(self, block: Json, path: Path) -> Part:
        return replace(opaque(path, block), marker=self.marker(block))

    def marker(self, node: Any) -> Marker | None:
        return None

    def text_block(self, text: str, marker: Marker | None = None) -> Json:
        return {"type": self.text_types[0], "text": text}

    def read_content(self, message: Json, role: Role) -> list[Part]:
        if message.get("tool_calls") and self.name != "openai-chat":
            raise_invalid(f"Expected a message of the {self.name} format, got one of openai-chat", ("tool_calls",))
        content = message.get("content")
        if isinstance(content, str):
            return [Part(TEXT_KINDS[role], ("content",), content)]
        parts = []
        for block, path in self._blocks(message, "content", ()):
            kind = block["type"]
            if (owner := BLOCKS.owners.get(kind, self.name)) != self.name:
                raise_invalid(f"Expected a block of the {self.name} format, got {kind!r} of {owner}", (*path, "type"))
            parts += self.read_block(block, path, role)
        return parts

    def read_result(
        self, node: Json, path: Path, call_id: str, name: str = "", is_error: bool | None = None
    ) -> list[Part]:
        """Read a result into its own part, followed by a part for each attachment inside it."""
        *parents, key = self.result_content
        holder, marker = get_path(node, *parents), self.marker(node)
        texts, attachments, others = [], [], []
        if isinstance(holder.get(key), str):
            texts.append(holder[key])
        elif holder.get(key) is not None:
            for block, inner in self._blocks(holder, key, (*path, *parents)):
                own = self.marker(block)
                if media := self.media(block, inner):
                    attachments.append(Part(Kind.ATTACHMENT, inner, "", call_id, nested=True, media=media, marker=own))
                elif block["type"] in self.text_types:
                    texts.append(required(block, "text", str, inner))
                    marker = marker or own
                else:
                    texts.append(opaque_text(block))
                    others.append(block)
                    marker = marker or own
        part = replace(result(path, "\n".join(texts), call_id, name, is_error), marker=marker)
        return [self._with_other_blocks(part, others) if others else part, *attachments]

    def _with_other_blocks(self, part: Part, blocks: list[Json]) -> Part:
        """A result with more than text and attachments can be rewritten only if all the rest is mere data."""
        return replace(
            part,
            fixed=any(self.block_classes.get(block["type"]) != "data" for block in blocks),
            ciphertext=ciphertext_in(blocks),
            embedded=media_in(blocks),
            loads=tools_referenced(blocks),
            sources=sources_in(blocks),
        )

    def remove(self, message: Json, part: Part) -> None:
        if part.path == ("content",):
            message["content"] = []
        else:
            delete_at(message, part.path)

    def set_text(self, message: Json, part: Part, text: str) -> None:
        if part.kind is Kind.RESULT:
            path = (*part.path, *self.result_content)
            content = at(message, path[:-1]).get(path[-1])
            replace_at(message, path, self._with_text(content, text) if isinstance(content, list) else text)
        else:
            replace_at(message, part.path if part.path == ("content",) else (*part.path, "text"), text)

    def set_input(self, message: Json, part: Part, arguments: Json) -> None:
        at(message, part.path)[self.call_input] = arguments

    def set_link(self, message: Json, part: Part, text: str) -> None:
        replace_at(message, part.path, self.text_block(text, self.marker(at(message, part.path))))

    def _blocks(self, holder: Json, key: str, path: Path) -> Iterator[tuple[Json, Path]]:
        if not isinstance(holder.get(key), list):
            raise_bad_field(holder, key, "str | array", path)
        for block, inner in objects(holder, key, path):
            required(block, "type", str, inner)
            yield block, inner

    def _with_text(self, blocks: list[Json], text: str) -> list[Json]:
        """Replace all but the attachments with one text block, placed so that cache markers keep their order."""
        kept: list[Json] = []
        place, marker = None, None
        for block in blocks:
            if self.media(block, ()):
                kept.append(block)
            elif place is None or self.marker(block):
                place, marker = len(kept), self.marker(block)
        kept.insert(place or 0, self.text_block(text, marker))
        return kept
