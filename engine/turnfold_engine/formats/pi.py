"""The messages of the pi coding agent, as its `context` hook sees them."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role
from turnfold_engine.formats import rules
from turnfold_engine.formats.base import Reading, Violation
from turnfold_engine.formats.blocks import BlockFormat
from turnfold_engine.formats.fields import one_of, optional, raise_bad_field, required
from turnfold_engine.formats.paths import get_path
from turnfold_engine.formats.values import call, opaque_text, result, with_exit_code

SPEAKERS: dict[str, Role] = {"user": "user", "assistant": "model", "system": "system", "developer": "system"}
SUMMARIES = ("compactionSummary", "branchSummary")
ROLES = (*SPEAKERS, "toolResult", "bashExecution", "custom", *SUMMARIES)
FOREIGN_ROLES = ("tool", "function", "model")
UNSENT_STOPS = ("error", "aborted")  # pi keeps a reply that ended in one of these ways, but does not send it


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
            return Reading(SPEAKERS[role], self.read_content(message, SPEAKERS[role]))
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
        return Reading("user", [Part(Kind.OPAQUE, (), opaque_text(message, ("timestamp", "details")))])

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        match block["type"], role:
            case "toolCall", "model":
                call_id, name = required(block, "id", str, path), required(block, "name", str, path)
                return [call(path, call_id, name, block.get("arguments", {}))]
            case "thinking", "model":
                return [Part(Kind.REASONING, path, required(block, "thinking", str, path))]
        return super().read_block(block, path, role)

    def media(self, block: Json, path: Path) -> Media | None:
        if block["type"] != "image":
            return None
        return Media(required(block, "mimeType", str, path), required(block, "data", str, path))

    def check(self, messages: Sequence[Json]) -> Iterator[Violation]:
        readings = [self.read(message) for message in messages]
        violations = [
            *rules.any_provider(readings),
            *rules.blocks_in_role(messages, readings, ("toolCall", "thinking")),
            *(each for each in rules.no_empty_list(messages, "content") if readings[each.message_index].role != "tool"),
        ]
        return (each for each in violations if messages[each.message_index].get("stopReason") not in UNSENT_STOPS)

    def note(self, text: str, neighbour: Json) -> Json:
        return super().note(text, neighbour) | {"timestamp": neighbour.get("timestamp", 0)}

    def set_text(self, message: Json, part: Part, text: str) -> None:
        if message["role"] in SUMMARIES:
            message["summary"] = text
        elif message["role"] == "bashExecution":
            message["output"] = text
        else:
            super().set_text(message, part, text)
