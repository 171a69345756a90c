"""OpenAI's Chat Completions API, with the fields that compatible servers add."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role, to_json
from turnfold_engine.formats import rules
from turnfold_engine.formats.fields import one_of, optional, optional_objects, raise_bad_field, required
from turnfold_engine.formats.markers import MarkedFormat
from turnfold_engine.formats.media import ANY_FILE, ANY_IMAGE, inline_media, linked_media
from turnfold_engine.formats.opaque import ciphertext_in, objects_in, opaque_text, reclassed, signature_length
from turnfold_engine.formats.paths import at, delete_path, get_path, set_path
from turnfold_engine.formats.references import CALL_ID_PREFIX, is_server_tool, read_server_tool, with_references
from turnfold_engine.formats.rules import Clue, Reading, Violation
from turnfold_engine.formats.side_fields import LITELLM, remove_side_fields, with_side_fields
from turnfold_engine.formats.values import call, encoded_call, has_gemini_signature

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "model",
    "tool": "tool",
    "function": "tool",  # the older form of a call has no id, and pairs by name
}
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
# LiteLLM and GitHub Copilot keep signed reasoning in these.
SIGNED_REASONING_FIELDS = (
    *((name,) for name in ("thinking_blocks", "reasoning_items", "reasoning_text", "reasoning_opaque")),
    *((LITELLM, name) for name in ("thinking_blocks", "reasoning_details", "reasoningContentBlocks")),
)
_REASONING_HOLDERS = {*REASONING_FIELDS, *(path[0] for path in SIGNED_REASONING_FIELDS)}
REASONING_TEXT_KEYS = ("thinking", "reasoning", "reasoning_text", "text")
# Gemini's signature on a call, as Google and LiteLLM spell it.
SIGNATURE_FIELDS = (
    ("extra_content", "google", "thought_signature"),
    (LITELLM, "thought_signature"),
    ("function", LITELLM, "thought_signature"),
)


class OpenAIChat(MarkedFormat):
    name = "openai-chat"
    image_rule = "gpt-5.5"
    markable_types = ("text",)

    def read(self, message: Json) -> Reading:
        role = ROLES[one_of(message, "role", ROLES)]
        if role == "model":
            parts = self._read_reply(message)
        elif role != "tool":
            parts = self.read_content(message, role)
        elif "content" in message:
            call_id = required(message, "tool_call_id" if message["role"] == "tool" else "name", str)
            return Reading(role, self.read_result(message, (), call_id))
        else:
            raise_bad_field(message, "content", "str | array", ())
        if _has_blocks(message):
            parts = [with_references(part, at(message, part.path)) for part in parts]
        parts = self.with_message_marker(message, parts)
        return Reading(role, with_side_fields(message, parts) if role == "model" else parts)

    def _read_reply(self, message: Json) -> list[Part]:
        calls = [
            replace(_call(node, path), marker=self.marker(node), ciphertext=signature_length(_signature(node)))
            for node, path in optional_objects(message, "tool_calls")
        ]
        if function := optional(message, "function_call", dict):
            path = ("function_call",)
            name = required(function, "name", str, path)
            calls.append(encoded_call(path, name, name, required(function, "arguments", str, path)))
        parts = _reasoning(message)
        content = message.get("content")
        if "content" not in message and ("parts" in message or "items" in message):  # it is in another format
            raise_bad_field(message, "content", "str | array | null", ())
        if content is not None and not (content == "" and calls):
            parts += self.read_content(message, "model")
        if parts and (signature := _signature(message)):  # with no call to sign, Gemini signs the text
            parts[-1] = replace(parts[-1], ciphertext=parts[-1].ciphertext or signature_length(signature))
        extras = [key for key in ("refusal", "audio") if message.get(key)]
        return [*parts, *(Part(Kind.OPAQUE, (key,), opaque_text({key: message[key]})) for key in extras), *calls]

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        match self.block_classes.get(block["type"]), role:
            case "reasoning", "model":
                text = _reasoning_text(block)
                return [reclassed(self.opaque_block(block, path), kind=Kind.REASONING, text=text, marker=None)]
            case "compaction", "model" if block.get("content"):
                return [reclassed(self.opaque_block(block, path), kind=Kind.COMPACTION, ciphertext=0, hides_past=True)]
            case _, "model" if is_server_tool(block["type"]):
                return [read_server_tool(self.opaque_block(block, path), block)]
        return super().read_block(block, path, role)

    def media(self, block: Json, path: Path) -> Media | None:
        kind = block["type"]
        if kind not in ("image_url", "input_audio", "file"):
            return None
        if kind == "image_url" and isinstance(block.get(kind), str):  # some servers take the bare URL
            return linked_media(block[kind], ANY_IMAGE)
        body, inner = required(block, kind, dict, path), (*path, kind)
        if kind == "image_url":
            detail = optional(body, "detail", str, inner)
            return linked_media(required(body, "url", str, inner), ANY_IMAGE, detail=detail)
        if kind == "input_audio":
            return Media(f"audio/{required(body, 'format', str, inner)}", required(body, "data", str, inner))
        name = optional(body, "filename", str, inner)
        if file_id := optional(body, "file_id", str, inner):
            return linked_media(file_id, ANY_FILE, name)
        return inline_media(optional(body, "file_data", str, inner) or "", ANY_FILE, name)

    def check_nearby(self, messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
        for index, (message, (role, parts)) in enumerate(zip(messages, readings, strict=True)):
            if not parts or message.get("content") == []:
                yield rules.empty(index)
            if message.get("tool_calls") == []:
                yield Violation(index, "empty-calls", "tool_calls is an empty array")
            if role == "tool" and len(parts) > 1:
                yield Violation(index, "misplaced-block", "a tool message holds text only")
        yield from rules.results_come_next(readings)
        yield from rules.no_lone_reasoning(readings)
        if any(map(_has_blocks, messages)):
            yield from self.misplaced_markers(messages)

    def clues(self, message: Json, reading: Reading) -> Iterator[Clue]:
        if _has_blocks(message) or not reading.parts or any(part.marker for part in reading.parts):
            yield from super().clues(message, reading)
        if reading.role != "tool":
            in_details = has_gemini_signature(message.get("reasoning_details"))
            yield from rules.signature_clues(reading, lambda part: in_details or _signature(at(message, part.path)))

    def remove(self, message: Json, part: Part) -> None:
        signed = part.kind is Kind.CALL and _signature(at(message, part.path))
        if part.beside:
            remove_side_fields(message, part)
        super().remove(message, part)
        if part.kind is Kind.REASONING and part.path[0] != "content":
            for path in (*((name,) for name in REASONING_FIELDS), *SIGNED_REASONING_FIELDS):
                delete_path(message, *path)
            if part.path == ("reasoning_content",):  # Some templates refuse a reply that lacks the field.
                message["reasoning_content"] = ""
        if message.get("tool_calls") == []:
            del message["tool_calls"]
        elif signed and message.get("tool_calls") and not _signature(message["tool_calls"][0]):
            set_path(message["tool_calls"][0], SIGNATURE_FIELDS[0], rules.NO_SIGNATURE)
        if message.get("content") == [] and message["role"] in ("assistant", "tool"):
            message["content"] = None if message["role"] == "assistant" else ""

    def set_input(self, message: Json, part: Part, arguments: Json) -> None:
        tool_call = at(message, part.path)
        if part.path == ("function_call",):
            tool_call["arguments"] = to_json(arguments)
        elif tool_call.get("type") == "custom":
            tool_call["custom"]["input"] = ""
        else:
            tool_call["function"]["arguments"] = to_json(arguments)


def _has_blocks(message: Json) -> bool:
    """Only in a block can a cache marker be misplaced, or hidden from the parts."""
    return isinstance(message.get("content"), list)


def _call(tool_call: Json, path: Path) -> Part:
    call_id, key = required(tool_call, "id", str, path), "custom" if tool_call.get("type") == "custom" else "function"
    body, inner = required(tool_call, key, dict, path), (*path, key)
    name = required(body, "name", str, inner)
    if key == "custom":
        return call(path, call_id, name, required(body, "input", str, inner))
    own = encoded_call(path, call_id, name, required(body, "arguments", str, inner))
    return replace(own, hosted=True, fixed=True) if call_id.startswith(CALL_ID_PREFIX) else own


def _reasoning(message: Json) -> list[Part]:
    """The reasoning fields repeat one another, so they are read as one part with the first text found."""
    if _REASONING_HOLDERS.isdisjoint(message):
        return []
    present = [field for field in REASONING_FIELDS if message.get(field)]
    details = [
        optional(detail, "text", str, path) or optional(detail, "summary", str, path)
        for detail, path in optional_objects(message, "reasoning_details")
    ]
    texts = [optional(message, "reasoning_content", str), optional(message, "reasoning", str)]
    text = next(filter(None, texts), "\n".join(filter(None, details)))
    signed = [path for path in SIGNED_REASONING_FIELDS if get_path(message, *path)]
    if not present and not signed:
        return []
    fields = {path[-1]: get_path(message, *path) for path in signed}
    return [
        Part(
            Kind.REASONING,
            (present[0],) if present else signed[0],
            text if present else _reasoning_text(fields),
            fixed=has_gemini_signature(message.get("reasoning_details")),
            ciphertext=ciphertext_in([fields, message.get("reasoning_details")]),
        )
    ]


def _reasoning_text(value: Json) -> str:
    found = (node.get(key) for node in objects_in(value) for key in REASONING_TEXT_KEYS)
    return "\n".join(dict.fromkeys(text for text in found if text and isinstance(text, str)))


def _signature(tool_call: Json) -> Any:
    for path in SIGNATURE_FIELDS:
        if path[0] in tool_call and (signature := get_path(tool_call, *path)):
            return signature
    return None
