"""The messages of the pi coding agent, as its `context` hook sees them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role, to_json
from turnfold_engine.formats import rules
from turnfold_engine.formats.blocks import BlockFormat
from turnfold_engine.formats.fields import one_of, optional, raise_bad_field, required
from turnfold_engine.formats.opaque import ciphertext_in, opaque, reclassed, signature_length, with_beside
from turnfold_engine.formats.paths import get_path
from turnfold_engine.formats.references import read_server_tool
from turnfold_engine.formats.rules import Reading, Violation
from turnfold_engine.formats.values import call, decoded, has_gemini_signature, never_sent, result, with_exit_code

SPEAKERS: dict[str, Role] = {"user": "user", "assistant": "model", "system": "system", "developer": "system"}
SUMMARIES = ("compactionSummary", "branchSummary")
ROLES = (*SPEAKERS, "toolResult", "bashExecution", "custom", *SUMMARIES)
FOREIGN_ROLES = ("tool", "function", "model")
SETTING_FIELDS = ("sections", "toolsAdded", "toolsRemoved")
UNSENT_STOPS = ("error", "aborted")  # pi keeps a reply that ended in one of these ways, but does not send it
# For OpenAI's Responses API, pi joins a call's id and its item's id with a bar.
ITEM_ID = re.compile(r"\|(?:fc|ctc)_[^|]*\Z")


class Pi(BlockFormat):
    name = "pi"
    call_input = "arguments"

    def read(self, message: Json) -> Reading:
        role = message.get("role")
        # Extensions add roles of their own, so an unknown role is accepted if the message has pi's timestamp.
        if not (isinstance(role, str) and role not in FOREIGN_ROLES and "timestamp" in message):
            role = one_of(message, "role", ROLES)
        if message.get("excludeFromContext"):
            return Reading("user", [])
        if role in SPEAKERS:
            parts = self.read_content(message, SPEAKERS[role])
            parts = _with_settings(message, parts) if role == "system" else parts
            return Reading(SPEAKERS[role], never_sent(parts) if message.get("stopReason") in UNSENT_STOPS else parts)
        if role in SUMMARIES:
            return Reading("user", [Part(Kind.CONTEXT, (), required(message, "summary", str))])
        match role:
            case "toolResult":
                if message.get("content") is None:
                    raise_bad_field(message, "content", "array", ())
                call_id, name = required(message, "toolCallId", str), optional(message, "toolName", str) or ""
                own, *attachments = self.read_result(message, (), call_id, name, optional(message, "isError", bool))
                return Reading("tool", [with_exit_code(own, get_path(message, "details", "exitCode")), *attachments])
            case "bashExecution":
                tool_call = call((), "", "bash", {"command": required(message, "command", str)}, fixed=True)
                failed = bool(optional(message, "exitCode", int) or message.get("cancelled"))
                return Reading("user", [tool_call, result((), required(message, "output", str), "", "bash", failed)])
            case "custom":
                parts = self.read_content(message, "user")
                return Reading("user", [replace(p, kind=Kind.CONTEXT) if p.kind is Kind.PROSE else p for p in parts])
        return Reading("user", [opaque((), {**message, "details": None}, ("timestamp",))])

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        match block["type"], role:
            case "toolCall", "model":
                call_id, name = required(block, "id", str, path), required(block, "name", str, path)
                own = call(path, call_id, name, block.get("arguments", {}))
                return [replace(own, ciphertext=signature_length(block.get("thoughtSignature")))]
            case "thinking", "model":
                text, signature = required(block, "thinking", str, path), _decoded(block.get("thinkingSignature"))
                ciphertext = ciphertext_in(block if signature is None else signature)
                return [Part(Kind.REASONING, path, text, fixed=has_gemini_signature(signature), ciphertext=ciphertext)]
            case "text", "model" if length := signature_length(block.get("textSignature")):  # Gemini signs a text too
                return [replace(own, ciphertext=length) for own in super().read_block(block, path, role)]
            case "redactedThinking", "model":
                return [reclassed(opaque(path, block), kind=Kind.REASONING, text="")]
            case "anthropicServerTool", "model":
                return [read_server_tool(opaque(path, block), required(block, "block", dict, path))]
        return super().read_block(block, path, role)

    def media(self, block: Json, path: Path) -> Media | None:
        if block["type"] != "image":
            return None
        return Media(required(block, "mimeType", str, path), required(block, "data", str, path))

    def check_nearby(self, messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
        violations = [
            # pi holds a system message back until the open calls have their results.
            *rules.any_provider([Reading(role, [] if role == "system" else parts) for role, parts in readings]),
            *rules.blocks_in_role(messages, readings, ("toolCall", "thinking")),
            *(each for each in rules.no_empty_list(messages, "content") if readings[each.message_index].role != "tool"),
        ]
        return (each for each in violations if messages[each.message_index].get("stopReason") not in UNSENT_STOPS)

    def remove(self, message: Json, part: Part) -> None:
        _forget_native_copy(message)
        super().remove(message, part)

    def set_input(self, message: Json, part: Part, arguments: Json) -> None:
        _forget_native_copy(message)
        super().set_input(message, part, arguments)

    def unbind(self, message: Json) -> bool:
        """pi pairs a result with its call by the whole id, so the step's results lose their item ids too."""
        if message["role"] == "toolResult":
            return _drop_item_id(message, "toolCallId")
        blocks = message["content"] if message["role"] == "assistant" and isinstance(message["content"], list) else []
        calls = [_drop_item_id(block, "id") for block in blocks if block["type"] == "toolCall"]
        texts = [_drop_message_id(block) for block in blocks if block["type"] == "text"]
        return any(calls) or any(texts)

    def set_text(self, message: Json, part: Part, text: str) -> None:
        if message["role"] in SUMMARIES:
            message["summary"] = text
        elif message["role"] == "bashExecution":
            message["output"] = text
        else:
            _forget_native_copy(message)
            super().set_text(message, part, text)


def _with_settings(message: Json, parts: list[Part]) -> list[Part]:
    """A system message may change the prompt's sections or the tools, and then it holds for the rest of the history."""
    if not (settings := {key: message[key] for key in SETTING_FIELDS if message.get(key)}):
        return parts
    *others, last = parts or [Part(Kind.OPAQUE, ("content",))]
    return [replace(part, lasting=True, fixed=True) for part in (*others, with_beside(last, settings))]


def _decoded(signature: Any) -> Any:
    """pi keeps some providers' replay data in a signature, as JSON. This is None for any other signature."""
    value = decoded(signature) if isinstance(signature, str) and signature.startswith(("{", "[")) else None
    return value if isinstance(value, dict | list) else None


def _drop_item_id(node: Json, key: str) -> bool:
    node[key], found = ITEM_ID.subn("", node[key])
    return bool(found)


def _drop_message_id(block: Json) -> bool:
    """Given no id, pi makes one up. The signature also holds the message's `phase`, which must stay."""
    signature = block.get("textSignature")
    if get_path(fields := _decoded(signature), "id"):
        block["textSignature"] = to_json(fields | {"id": ""})
    elif isinstance(signature, str) and signature.startswith("msg_"):
        del block["textSignature"]
    return block.get("textSignature") != signature


def _forget_native_copy(message: Json) -> None:
    """Oh My Pi sends its copy of OpenAI's items in the place of a reply's content, which would undo an edit."""
    if message["role"] == "assistant" and get_path(message, "providerPayload", "type") == "openaiResponsesHistory":
        del message["providerPayload"]
