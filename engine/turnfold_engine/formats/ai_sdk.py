"""The `ModelMessage` of Vercel's AI SDK."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role
from turnfold_engine.formats import rules
from turnfold_engine.formats.base import Reading, Violation
from turnfold_engine.formats.fields import one_of, optional, raise_bad_field, required
from turnfold_engine.formats.markers import MarkedFormat
from turnfold_engine.formats.media import ANY_FILE, ANY_IMAGE, inline_media, linked_media, text_media
from turnfold_engine.formats.paths import at, delete_item_ids, get_path, set_path
from turnfold_engine.formats.values import call, opaque_text, result, sorted_json

ROLES: dict[str, Role] = {"system": "system", "user": "user", "assistant": "model", "tool": "tool"}
APPROVAL_REQUEST, APPROVAL_RESPONSE = "tool-approval-request", "tool-approval-response"
URL_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]{0,30}:")

# Each kind of attachment, and the field with its data or its address. All but the first two are older spellings.
SOURCE_FIELDS = {
    "image": "image",
    "file": "data",
    "media": "data",
    "image-data": "data",
    "file-data": "data",
    "image-url": "url",
    "file-url": "url",
    "image-file-id": "fileId",
    "file-id": "fileId",
    "image-file-reference": "providerReference",
    "file-reference": "providerReference",
}


class AiSdk(MarkedFormat):
    name = "ai-sdk"
    result_content = ("output", "value")
    marker_field = ("providerOptions", "anthropic", "cacheControl")
    markable_types = ("text", "image", "file", "tool-call", "tool-result")

    def read(self, message: Json) -> Reading:
        role = ROLES[one_of(message, "role", ROLES)]
        if role == "system":
            required(message, "content", str)
        elif role == "tool":
            required(message, "content", list)
        return Reading(role, self.with_message_marker(message, self.read_content(message, role)))

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        match block["type"], role:
            case "tool-call", "model":
                call_id, name = required(block, "toolCallId", str, path), required(block, "toolName", str, path)
                hosted = bool(optional(block, "providerExecuted", bool, path))
                return [call(path, call_id, name, block.get("input", {}), fixed=hosted, marker=self.marker(block))]
            case "tool-result", "tool":
                return self._read_output(block, path)
            case "tool-result", "model":  # the provider ran this tool, and accepts only its own result
                return [replace(part, fixed=True) for part in self._read_output(block, path)]
            case "reasoning", "model":
                return [Part(Kind.REASONING, path, required(block, "text", str, path))]
            case "reasoning-file", "model":
                return [Part(Kind.REASONING, path)]
            case kind, _ if kind in (APPROVAL_REQUEST, APPROVAL_RESPONSE):
                call_id = required(block, "toolCallId", str, path) if kind == APPROVAL_REQUEST else ""
                return [Part(Kind.OPAQUE, path, opaque_text(block), call_id, required(block, "approvalId", str, path))]
        return super().read_block(block, path, role)

    def _read_output(self, block: Json, path: Path) -> list[Part]:
        call_id, name = required(block, "toolCallId", str, path), required(block, "toolName", str, path)
        output, inner = required(block, "output", dict, path), (*path, "output")
        match kind := required(output, "type", str, inner):
            case "content":
                required(output, "value", list, inner)
                return self.read_result(block, path, call_id, name)
            case "text" | "error-text":
                text = required(output, "value", str, inner)
            case "json" | "error-json":
                text = sorted_json(output.get("value"))
            case "execution-denied":
                text = optional(output, "reason", str, inner) or ""
            case _:
                text = opaque_text(output)
        # Any other type says only that the tool did not throw, and many tools return their errors.
        is_error = True if kind in ("error-text", "error-json", "execution-denied") else None
        return [replace(result(path, text, call_id, name, is_error), marker=self.marker(block))]

    def media(self, block: Json, path: Path) -> Media | None:
        if not (key := SOURCE_FIELDS.get(block["type"])):
            return None
        unstated = ANY_IMAGE if block["type"].startswith("image") else ANY_FILE
        media_type = optional(block, "mediaType", str, path) or unstated
        if "/" not in media_type:  # the SDK allows a bare "image"
            media_type += "/*"
        return _source(block, key, path, media_type, optional(block, "filename", str, path))

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "inputSchema": schema}

    def check(self, messages: Sequence[Json]) -> Iterator[Violation]:
        readings = [self.read(message) for message in messages]
        # The provider may answer its own calls late, and the SDK answers a call once its approval is decided.
        exempt = {part.call_id for _, part in rules.parts_of_kind(readings, Kind.CALL) if part.fixed}
        called: set[str] = set()
        requests: dict[str, str] = {}
        for index, part in rules.parts_of_kind(readings, Kind.CALL, Kind.OPAQUE):
            kind = at(messages[index], part.path)["type"]
            if part.kind is Kind.CALL:
                called.add(part.call_id)
            elif kind == APPROVAL_REQUEST and part.call_id in called:
                requests[part.name] = part.call_id
            elif kind == APPROVAL_RESPONSE and part.name in requests:
                exempt.add(requests[part.name])
            elif kind in (APPROVAL_REQUEST, APPROVAL_RESPONSE):
                yield Violation(index, "orphan-approval", f"approval {part.name} belongs to no call")
        yield from rules.any_provider(readings, exempt)
        yield from rules.blocks_in_role(messages, readings, ("tool-call", "tool-result", "reasoning"))
        yield from rules.no_empty_list(messages, "content")
        yield from self.check_markers(messages)

    def set_text(self, message: Json, part: Part, text: str) -> None:
        output = at(message, part.path)["output"] if part.kind is Kind.RESULT else None
        if output is None or output["type"] == "content":
            super().set_text(message, part, text)
        elif output["type"] == "execution-denied":
            output["reason"] = text
        else:
            output.update(type="error-text" if part.error_flag else "text", value=text)

    def unbind(self, message: Json) -> bool:
        blocks = message["content"] if isinstance(message["content"], list) else []
        # A call that the provider ran keeps its id, because the SDK sends nothing else for it.
        own = (block for block in blocks if block["type"] in ("text", "tool-call"))
        return delete_item_ids((block for block in own if not block.get("providerExecuted")), "providerOptions")

    def mark(self, message: Json, marker: Any) -> bool:
        if message["role"] != "system":
            return super().mark(message, marker)
        if self.marker(message) or not message["content"]:
            return False
        set_path(message, self.marker_field, marker)  # its content must stay a string
        return True


def _source(node: Json, key: str, path: Path, media_type: str, name: str | None) -> Media:
    source = node.get(key)
    if isinstance(source, str):
        inline = key in ("data", "image") and not URL_SCHEME.match(source)
        return (inline_media if inline else linked_media)(source, media_type, name)
    tag = get_path(source, "type")
    if tag == "text":
        return text_media(required(node[key], "text", str, (*path, key)), name)
    if tag in ("data", "url", "reference"):
        return _source(node[key], tag, (*path, key), media_type, name)
    # JSON turns a Uint8Array into an object of numbers, which must not be taken for a provider reference.
    if not (isinstance(source, dict) and source and all(isinstance(value, str) for value in source.values())):
        raise_bad_field(node, key, "base64 | URL | provider reference", path)
    return Media(media_type, url=source[min(source)], name=name)
