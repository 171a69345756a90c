"""Anthropic's Messages API."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role
from turnfold_engine.formats import rules
from turnfold_engine.formats.base import Reading, Violation
from turnfold_engine.formats.fields import one_of, optional, required
from turnfold_engine.formats.markers import MarkedFormat
from turnfold_engine.formats.paths import at
from turnfold_engine.formats.values import ANY_FILE, ANY_IMAGE, call, linked_media, opaque_text, side, text_media

ROLES: dict[str, Role] = {"user": "user", "assistant": "model", "system": "system"}
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


class Anthropic(MarkedFormat):
    name = "anthropic"
    compaction_hides_past = True
    system_needs_reply = True
    markable_types = ("text", "image", "document", "search_result", "tool_use", "tool_result", "compaction")

    def read(self, message: Json) -> Reading:
        role = ROLES[one_of(message, "role", ROLES)]
        parts = self.read_content(message, role)
        return Reading(side(role, parts), parts)

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        marker = self.marker(block)
        match block["type"], role:
            case "tool_use", "model":
                call_id, name = required(block, "id", str, path), required(block, "name", str, path)
                return [call(path, call_id, name, required(block, "input", dict, path), marker=marker)]
            case "tool_result", "user":
                failed = bool(optional(block, "is_error", bool, path))
                return self.read_result(block, path, required(block, "tool_use_id", str, path), failed=failed)
            case "thinking", "model":
                return [Part(Kind.REASONING, path, required(block, "thinking", str, path))]
            case "redacted_thinking", "model":
                return [Part(Kind.REASONING, path)]
            # One with no content is a compaction that failed, and hides nothing.
            case "compaction", _ if block.get("content") is not None:
                return [Part(Kind.COMPACTION, path, required(block, "content", str, path), marker=marker)]
            case kind, _ if kind in SERVER_CALLS or kind.endswith("_tool_result"):
                call_id = required(block, "id" if kind in SERVER_CALLS else "tool_use_id", str, path)
                return [Part(Kind.OPAQUE, path, opaque_text(block), call_id, marker=marker)]
        return super().read_block(block, path, role)

    def media(self, block: Json, path: Path) -> Media | None:
        if block["type"] not in ("image", "document"):
            return None
        source, inner = required(block, "source", dict, path), (*path, "source")
        name, image = optional(block, "title", str, path), block["type"] == "image"
        match required(source, "type", str, inner):
            case "base64":
                return Media(
                    required(source, "media_type", str, inner), required(source, "data", str, inner), name=name
                )
            case "text":
                return text_media(required(source, "data", str, inner), name)
            case "url":
                return linked_media(
                    required(source, "url", str, inner), ANY_IMAGE if image else "application/pdf", name
                )
            case "file":
                return linked_media(required(source, "file_id", str, inner), ANY_IMAGE if image else ANY_FILE, name)
        return None

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def check(self, messages: Sequence[Json]) -> Iterator[Violation]:
        readings = [self.read(message) for message in messages]
        yield from _client_calls(readings)
        yield from _server_calls(messages, readings)
        yield from _system_placement(readings)
        yield from _signed_compaction_first(messages, readings)
        yield from rules.unique_ids((position, part.call_id) for position, part in rules.placed(readings, Kind.CALL))
        yield from rules.blocks_in_role(
            messages, readings, ("tool_use", "tool_result", "thinking", "redacted_thinking")
        )
        yield from rules.no_empty_list(messages, "content")
        yield from rules.no_blank_text(readings)
        yield from rules.reasoning_leads_somewhere(readings)
        yield from rules.user_starts(readings)
        yield from rules.user_ends(readings)
        yield from self.check_markers(messages)


def _turns(readings: Sequence[Reading]) -> list[tuple[Role, list[int]]]:
    """The positions of same-role neighbours, which the provider merges."""
    roles: list[Role] = ["user" if role == "tool" else role for role, _ in readings]
    return [(role, list(positions)) for role, positions in groupby(range(len(roles)), roles.__getitem__)]


def _client_calls(readings: Sequence[Reading]) -> Iterator[Violation]:
    waiting: dict[str, int] = {}
    for role, positions in _turns(readings):
        spoken = False
        for position in positions:
            for part in readings[position].parts:
                if part.kind is Kind.CALL:
                    waiting[part.call_id] = position
                elif part.kind is not Kind.RESULT:
                    spoken = spoken or not part.nested
                elif waiting.pop(part.call_id, None) is None:
                    yield rules.orphan(position, part.call_id)
                elif spoken:
                    yield Violation(position, "result-order", f"result {part.call_id} follows other content")
        if role != "model":
            yield from rules.unanswered(waiting)
            waiting.clear()
    yield from rules.unanswered(waiting)


def _server_calls(messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
    """A server call may wait across rounds of client results, but the user cannot speak meanwhile."""
    made: set[str] = set()
    pending: set[str] = set()
    for position, (role, parts) in enumerate(readings):
        for part in parts:
            if part.kind is not Kind.OPAQUE or not part.call_id:
                continue
            if at(messages[position], part.path)["type"] in SERVER_CALLS:
                made.add(part.call_id)
                pending.add(part.call_id)
            elif part.call_id in made:
                pending.discard(part.call_id)
            else:
                yield rules.orphan(position, part.call_id)
        if role == "user":
            for call_id in sorted(pending):
                yield Violation(
                    position, "pending-server-call", f"the user speaks before call {call_id} has its result"
                )
            pending.clear()


def _system_placement(readings: Sequence[Reading]) -> Iterator[Violation]:
    turns = _turns(readings)
    for index, (role, positions) in enumerate(turns):
        if role != "system":
            continue
        before = readings[positions[0] - 1] if index else Reading("system", [])
        after_server_result = any(part.kind is Kind.OPAQUE and part.call_id for part in before.parts[-1:])
        if before.role not in ("user", "tool") and not after_server_result:
            yield Violation(positions[0], "system-placement", "a system message does not follow a user turn")
        elif index + 1 < len(turns) and turns[index + 1][0] != "model":
            yield Violation(positions[-1], "system-placement", "a system message is neither last nor before the model")


def _signed_compaction_first(messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
    for position, part in rules.placed(readings, Kind.COMPACTION):
        if at(messages[position], part.path).get("signature") and (position, part.path) != (0, ("content", 0)):
            yield Violation(position, "compaction-placement", "a signed compaction block does not come first")
