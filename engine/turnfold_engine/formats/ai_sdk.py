"""The `ModelMessage` of Vercel's AI SDK."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Marker, Media, Part, Path, Role
from turnfold_engine.formats import rules
from turnfold_engine.formats.classes import BLOCKS
from turnfold_engine.formats.fields import one_of, optional, raise_bad_field, required
from turnfold_engine.formats.markers import MarkedFormat, put_marker
from turnfold_engine.formats.media import ANY_FILE, ANY_IMAGE, inline_media, linked_media, text_media
from turnfold_engine.formats.opaque import ciphertext_in, media_in, opaque_text, reclassed
from turnfold_engine.formats.paths import at, get_path
from turnfold_engine.formats.provider_options import option, unbind_options, with_options
from turnfold_engine.formats.references import sources_in, tools_defined, tools_referenced
from turnfold_engine.formats.rules import Reading, Violation
from turnfold_engine.formats.values import call, result, sorted_json

ROLES: dict[str, Role] = {"system": "system", "user": "user", "assistant": "model", "tool": "tool"}
APPROVAL_REQUEST, APPROVAL_RESPONSE = "tool-approval-request", "tool-approval-response"
OUTPUT_TYPES = ("text", "error-text", "json", "error-json", "content", "execution-denied")
TOOL_SEARCH = re.compile("tool_?search", re.IGNORECASE)
# The SDK parses the outputs of OpenAI's built-in tools by their schemas, so a text cannot stand in for one.
BUILT_IN_TOOLS = ("shell", "local_shell", "apply_patch", "computer")
URL_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]{0,30}:")


class AiSdk(MarkedFormat):
    name = "ai-sdk"
    citations_holder = ("providerOptions", "anthropic")
    result_content = ("output", "value")
    marker_fields = ("cacheControl", "cache_control", "cachePoint", "promptCacheBreakpoint", "copilot_cache_control")
    markable_types = ("text", "image", "file", "tool-call", "tool-result")

    def read(self, message: Json) -> Reading:
        role = ROLES[one_of(message, "role", ROLES)]
        if role == "system":
            required(message, "content", str)
        elif role == "tool":
            required(message, "content", list)
        parts = self.with_message_marker(message, self.read_content(message, role))
        if role == "model":
            parts = with_options(message, parts, "providerOptions")
        elif role == "system" and option(message.get("providerOptions"), "toolChanges"):
            parts = [replace(part, lasting=True, fixed=True) for part in parts]
        elif role == "system" and option(message.get("providerOptions"), "clearAt") == "next_user_message":
            parts = [replace(part, transient=True) for part in parts]
        return Reading(role, [replace(part, sources=("document",)) if _is_document(part) else part for part in parts])

    def marker(self, node: Any) -> Marker | None:
        """A marker is under its provider's name, in the options of a part or of a result's output."""
        options = get_path(node, "providerOptions")
        own: Marker = {
            ("providerOptions", provider, field): value
            for provider in (options if isinstance(options, dict) else ())
            for field in self.marker_fields
            if (value := get_path(options, provider, field))
        }
        return own or (self.marker(node["output"]) if get_path(node, "output") else None)

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        match block["type"], role:
            case "tool-call", "model":
                call_id, name = required(block, "toolCallId", str, path), required(block, "toolName", str, path)
                hosted = bool(optional(block, "providerExecuted", bool, path))
                own = call(path, call_id, name, block.get("input", {}), fixed=hosted, marker=self.marker(block))
                return [replace(own, hosted=hosted)]
            case "tool-result", "tool":
                return self._read_output(block, path)
            case "tool-result", "model":  # the provider ran this tool, and accepts only its own result
                own, *attachments = self._read_output(block, path)
                return [_hosted(own, block["output"]), *(replace(part, fixed=True) for part in attachments)]
            case "reasoning", "model":
                return [Part(Kind.REASONING, path, required(block, "text", str, path))]
            case "reasoning-file", "model":
                return [Part(Kind.REASONING, path, embedded=media_in({**block, "providerOptions": None}))]
            case "custom", "model":
                return [self._read_custom(block, path)]
            case kind, _ if kind in (APPROVAL_REQUEST, APPROVAL_RESPONSE):
                call_id = required(block, "toolCallId", str, path) if kind == APPROVAL_REQUEST else ""
                name = required(block, "approvalId", str, path)
                item_id, refers_to = (name, call_id) if call_id else ("", name)
                own = Part(Kind.OPAQUE, path, opaque_text(block), call_id, name)
                return [replace(own, item_id=item_id, refers_to=(refers_to,))]
        return super().read_block(block, path, role)

    def _read_custom(self, block: Json, path: Path) -> Part:
        whole, block_class = self.opaque_block(block, path), self.block_classes.get(str(block.get("kind")))
        if block_class == "compaction":
            return reclassed(whole, kind=Kind.COMPACTION)
        return replace(whole, unseen=block_class == "unseen")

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
        own = replace(result(path, text, call_id, name, is_error), marker=self.marker(block))
        if TOOL_SEARCH.search(name) and (loads := _tools_loaded(output.get("value"))):
            return [replace(own, loads=loads, fixed=True)]
        return [replace(own, fixed=kind not in OUTPUT_TYPES or _has_provider_shape(name, output.get("value")))]

    def media(self, block: Json, path: Path) -> Media | None:
        if not (key := BLOCKS.ai_sdk_sources.get(block["type"])):
            return None
        unstated = ANY_IMAGE if block["type"].startswith("image") else ANY_FILE
        media_type = optional(block, "mediaType", str, path) or unstated
        if "/" not in media_type:  # the SDK allows a bare "image"
            media_type += "/*"
        return _source(block, key, path, media_type, optional(block, "filename", str, path))

    def check_nearby(self, messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
        readings = [Reading(role, list(parts)) for role, parts in readings]  # Approved calls are marked in this copy.
        calls: dict[str, tuple[list[Part], int]] = {}  # where each call is, by its id and by those of its approvals
        for index, (role, parts) in enumerate(readings):
            if role == "user" or (role == "model" and readings[index - 1].role != "model"):
                calls.clear()  # an approval is decided before the conversation goes on
            for place, part in enumerate(parts):
                if part.kind is Kind.CALL:
                    calls[part.call_id] = parts, place
                elif part.kind is not Kind.OPAQUE or not part.name:
                    continue
                elif (part.call_id or part.name) not in calls:
                    yield Violation(index, "orphan-approval", f"approval {part.name} belongs to no call")
                elif part.call_id:
                    calls[part.name] = calls[part.call_id]
                else:  # the SDK answers a call once its approval is decided
                    holder, call_place = calls[part.name]
                    holder[call_place] = replace(holder[call_place], pending=True)
        yield from rules.any_provider(readings)
        yield from rules.blocks_in_role(messages, readings, ("tool-call", "tool-result", "reasoning"))
        yield from rules.no_empty_list(messages, "content")
        yield from self.misplaced_markers(messages)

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
        holders = [message, *(block for block in own if not block.get("providerExecuted"))]
        return unbind_options(holders, "providerOptions")

    def mark(self, message: Json, marker: Marker) -> bool:
        if message["role"] != "system":
            return super().mark(message, marker)
        if self.marker(message) or not message["content"]:
            return False
        put_marker(message, marker)  # its content must stay a string
        return True


def _hosted(own: Part, output: Json) -> Part:
    """The SDK turns the output back into the provider's block, whose ciphertext and files are not read as text."""
    value = output.get("value")
    found = replace(own, fixed=True, hosted=True, sources=sources_in(value), loads=_tools_loaded(value))
    ciphertext, embedded = ciphertext_in(value), media_in(value)
    if output["type"] != "json" or not (ciphertext or embedded):
        return found
    return replace(found, text=opaque_text({"value": value}), ciphertext=ciphertext, embedded=embedded, hashed_as=own)


def _tools_loaded(value: Any) -> tuple[str, ...]:
    return (*tools_referenced(value), *tools_defined(get_path(value, "tools")))


def _has_provider_shape(name: str, value: Any) -> bool:
    is_built_in = name in BUILT_IN_TOOLS and isinstance(value, dict)
    return is_built_in and value.keys() <= {"output", "status", "acknowledgedSafetyChecks"}


def _is_document(part: Part) -> bool:
    return part.media is not None and not part.media.media_type.startswith("image/")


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
