"""Anthropic's Messages API."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Outcome, Part, Path, Role
from turnfold_engine.formats import rules
from turnfold_engine.formats.base import Reading, Violation
from turnfold_engine.formats.fields import one_of, optional, required
from turnfold_engine.formats.markers import MarkedFormat
from turnfold_engine.formats.media import ANY_FILE, ANY_IMAGE, linked_media, text_media
from turnfold_engine.formats.paths import at
from turnfold_engine.formats.values import call, effective_role, opaque_text

ROLES: dict[str, Role] = {"user": "user", "assistant": "model", "system": "system"}
ROLE_BOUND_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking")
OUTCOMES: dict[str, Outcome] = {"completed": "succeeded", "failed": "failed", "running": "unstated"}
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


class Anthropic(MarkedFormat):
    name = "anthropic"
    compaction_hides_past = True
    system_needs_reply = True
    markable_types = ("text", "image", "document", "search_result", "tool_use", "tool_result", "compaction")

    def read(self, message: Json) -> Reading:
        role = ROLES[one_of(message, "role", ROLES)]
        parts = self.read_content(message, role)
        return Reading(effective_role(role, parts), parts)

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        marker = self.marker(block)
        match block["type"], role:
            case "tool_use", "model":
                call_id, name = required(block, "id", str, path), required(block, "name", str, path)
                return [call(path, call_id, name, required(block, "input", dict, path), marker=marker)]
            case "tool_result", "user":
                return self._read_tool_result(block, path)
            case "thinking", "model":
                return [Part(Kind.REASONING, path, required(block, "thinking", str, path))]
            case "redacted_thinking", "model":
                return [Part(Kind.REASONING, path)]
            # A compaction block with no content has failed, and hides nothing.
            case "compaction", _ if block.get("content") is not None:
                return [Part(Kind.COMPACTION, path, required(block, "content", str, path), marker=marker)]
            case kind, _ if kind in SERVER_CALLS or kind.endswith("_tool_result"):
                call_id = required(block, "id" if kind in SERVER_CALLS else "tool_use_id", str, path)
                return [Part(Kind.OPAQUE, path, opaque_text(block), call_id, marker=marker)]
        return super().read_block(block, path, role)

    def _read_tool_result(self, block: Json, path: Path) -> list[Part]:
        call_id, is_error = required(block, "tool_use_id", str, path), optional(block, "is_error", bool, path)
        own, *attachments = self.read_result(block, path, call_id, is_error=is_error)
        outcome = "failed" if is_error else OUTCOMES.get(str(block.get("status")), own.outcome)
        return [replace(own, outcome=outcome), *attachments]

    def media(self, block: Json, path: Path) -> Media | None:
        if block["type"] not in ("image", "document"):
            return None
        source, inner = required(block, "source", dict, path), (*path, "source")
        name, image = optional(block, "title", str, path), block["type"] == "image"
        field = partial(required, source, kind=str, path=inner)
        match field("type"):
            case "base64":
                return Media(field("media_type"), field("data"), name=name)
            case "text":
                return text_media(field("data"), name)
            case "url":
                return linked_media(field("url"), ANY_IMAGE if image else "application/pdf", name)
            case "file":
                return linked_media(field("file_id"), ANY_IMAGE if image else ANY_FILE, name)
        return None

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def check(self, messages: Sequence[Json]) -> Iterator[Violation]:
        readings = [self.read(message) for message in messages]
        yield from _client_calls(readings)
        yield from _server_calls(messages, readings)
        yield from _system_placement(readings)
        yield from _signed_compaction_first(messages, readings)
        yield from rules.unique_ids((index, part.call_id) for index, part in rules.parts_of_kind(readings, Kind.CALL))
        yield from rules.blocks_in_role(messages, readings, ROLE_BOUND_BLOCKS)
        yield from rules.no_empty_list(messages, "content")
        yield from rules.no_blank_text(readings)
        yield from rules.no_lone_reasoning(readings)
        yield from rules.user_starts(readings)
        yield from rules.user_ends(readings)
        yield from self.check_markers(messages)


def _turns(readings: Sequence[Reading]) -> list[tuple[Role, list[int]]]:
    """Group the indexes of neighbouring messages that have one role, since the provider merges them."""
    roles: list[Role] = ["user" if role == "tool" else role for role, _ in readings]
    return [(role, list(indexes)) for role, indexes in groupby(range(len(roles)), roles.__getitem__)]


def _client_calls(readings: Sequence[Reading]) -> Iterator[Violation]:
    waiting: dict[str, int] = {}
    for role, indexes in _turns(readings):
        spoken = False
        for index in indexes:
            for part in readings[index].parts:
                if part.kind is Kind.CALL:
                    waiting[part.call_id] = index
                elif part.kind is not Kind.RESULT:
                    spoken = spoken or not part.nested
                elif waiting.pop(part.call_id, None) is None:
                    yield rules.orphan(index, part.call_id)
                elif spoken:
                    yield Violation(index, "result-order", f"result {part.call_id} follows other content")
        if role != "model":
            yield from rules.unanswered(waiting)
            waiting.clear()
    yield from rules.unanswered(waiting)


def _server_calls(messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
    """A server call may wait across rounds of client results, but the user cannot speak meanwhile."""
    called: set[str] = set()
    pending: set[str] = set()
    for index, (role, parts) in enumerate(readings):
        for part in parts:
            if part.kind is not Kind.OPAQUE or not part.call_id:
                continue
            if at(messages[index], part.path)["type"] in SERVER_CALLS:
                called.add(part.call_id)
                pending.add(part.call_id)
            elif part.call_id in called:
                pending.discard(part.call_id)
            else:
                yield rules.orphan(index, part.call_id)
        if role == "user":
            for call_id in sorted(pending):
                yield Violation(index, "pending-server-call", f"the user speaks before call {call_id} has its result")
            pending.clear()


def _system_placement(readings: Sequence[Reading]) -> Iterator[Violation]:
    turns = _turns(readings)
    for number, (role, indexes) in enumerate(turns):
        if role != "system":
            continue
        before = readings[indexes[0] - 1] if number else Reading("system", [])
        after_server_result = any(part.kind is Kind.OPAQUE and part.call_id for part in before.parts[-1:])
        if before.role not in ("user", "tool") and not after_server_result:
            yield Violation(indexes[0], "system-placement", "a system message does not follow a user turn")
        elif number + 1 < len(turns) and turns[number + 1][0] != "model":
            yield Violation(indexes[-1], "system-placement", "a system message is neither last nor before the model")


def _signed_compaction_first(messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
    for index, part in rules.parts_of_kind(readings, Kind.COMPACTION):
        if at(messages[index], part.path).get("signature") and (index, part.path) != (0, ("content", 0)):
            yield Violation(index, "compaction-placement", "a signed compaction block does not come first")
