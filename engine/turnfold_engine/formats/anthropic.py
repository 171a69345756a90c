"""Anthropic's Messages API."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Outcome, Part, Path, Role
from turnfold_engine.formats import rules
from turnfold_engine.formats.fields import one_of, optional, required
from turnfold_engine.formats.markers import MarkedFormat
from turnfold_engine.formats.media import ANY_FILE, ANY_IMAGE, linked_media, text_media
from turnfold_engine.formats.opaque import ciphertext_in
from turnfold_engine.formats.paths import at, get_path
from turnfold_engine.formats.references import is_server_tool, read_server_tool, tools_defined, with_references
from turnfold_engine.formats.rules import Clue, Reading, Violation
from turnfold_engine.formats.values import call, effective_role, made_by_code

ROLES: dict[str, Role] = {"user": "user", "assistant": "model", "system": "system"}
ROLE_BOUND_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking")
OUTCOMES: dict[str, Outcome] = {"completed": "succeeded", "failed": "failed", "running": "unstated"}


class Anthropic(MarkedFormat):
    name = "anthropic"
    system_needs_reply = True
    marker_fields = ("cache_control",)
    markable_types = ("text", "image", "document", "search_result", "tool_use", "tool_result", "compaction")

    def read(self, message: Json) -> Reading:
        role = ROLES[one_of(message, "role", ROLES)]
        if role == "system" and message.get("content") is None:  # it may hold only `output_config`
            return Reading(role, [])
        parts = [with_references(part, at(message, part.path)) for part in self.read_content(message, role)]
        if message.get("clear_at") == "next_user_message":
            parts = [replace(part, transient=part.kind is Kind.SYSTEM) for part in parts]
        return Reading(effective_role(role, parts), parts)

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        kind, marker = block["type"], self.marker(block)
        match self.block_classes.get(kind), role:
            case "call", "model":
                call_id, name = required(block, "id", str, path), required(block, "name", str, path)
                own = call(path, call_id, name, required(block, "input", dict, path), marker=marker)
                return [made_by_code(own, get_path(block, "caller", "tool_id"))]
            case "result", "user":
                return self._read_tool_result(block, path)
            case "reasoning", "model":
                text = required(block, "thinking", str, path) if kind == "thinking" else ""
                return [Part(Kind.REASONING, path, text, ciphertext=ciphertext_in(block))]
            # A compaction block with no content has failed, and hides nothing.
            case "compaction", _ if block.get("content") is not None:
                text = required(block, "content", str, path)
                return [Part(Kind.COMPACTION, path, text, marker=marker, hides_past=True)]
            case block_class, _ if is_server_tool(kind):
                call_id = required(block, "id" if block_class == "hosted-call" else "tool_use_id", str, path)
                whole = replace(self.opaque_block(block, path), call_id=call_id)
                return [read_server_tool(whole, block) if role == "model" else whole]
            case "definitions", _:
                return [replace(self.opaque_block(block, path), loads=tools_defined(block.get("tools")))]
        return super().read_block(block, path, role)

    def _read_tool_result(self, block: Json, path: Path) -> list[Part]:
        call_id, is_error = required(block, "tool_use_id", str, path), optional(block, "is_error", bool, path)
        own, *attachments = self.read_result(block, path, call_id, is_error=is_error)
        outcome = "failed" if is_error else OUTCOMES.get(str(block.get("status")), own.outcome)
        is_fixed, is_running = own.fixed or _is_browser_state(block), block.get("status") == "running"
        return [replace(own, outcome=outcome, fixed=is_fixed, pending=is_running), *attachments]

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

    def check_nearby(self, messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
        yield from _client_calls(readings)
        yield from _server_calls(readings)
        yield from _system_placement(readings)
        for index, part in rules.parts_of_kind(readings, Kind.COMPACTION):
            if at(messages[index], part.path).get("signature") and (index, part.path) != (0, ("content", 0)):
                yield Violation(index, "compaction-placement", "a signed compaction block does not come first")
        yield from rules.blocks_in_role(messages, readings, ROLE_BOUND_BLOCKS)
        for index, (message, (_, parts)) in enumerate(zip(messages, readings, strict=True)):
            if not parts and not message.get("output_config"):
                yield rules.empty(index)
        yield from rules.no_blank_text(readings)
        yield from rules.no_lone_reasoning(readings)
        yield from rules.user_starts(readings)
        yield from rules.user_ends(readings)
        yield from self.misplaced_markers(messages)

    def clues(self, message: Json, reading: Reading) -> Iterator[Clue]:
        yield from super().clues(message, reading)
        yield from (("id", part.call_id) for part in reading.parts if part.kind is Kind.CALL and not part.hosted)

    def set_text(self, message: Json, part: Part, text: str) -> None:
        if not _is_browser_state(at(message, part.path)):  # a stored plan may have a stub for one
            super().set_text(message, part, text)


def _is_browser_state(block: Json | str) -> bool:
    """The browser toolset's tab actions must be answered by one `browser_state` block and nothing else."""
    content = get_path(block, "content")
    return isinstance(content, list) and [inner["type"] for inner in content] == ["browser_state"]


def _turns(readings: Sequence[Reading]) -> list[tuple[Role, list[int]]]:
    """Group the indexes of neighbouring messages that have one role, since the provider merges them."""
    roles: list[Role] = ["user" if role == "tool" else role for role, _ in readings]
    said = (index for index, (role, parts) in enumerate(readings) if parts or role != "system")
    return [(role, list(indexes)) for role, indexes in groupby(said, roles.__getitem__)]


def _client_calls(readings: Sequence[Reading]) -> Iterator[Violation]:
    waiting: dict[str, int] = {}
    running: set[str] = set()
    for role, indexes in _turns(readings):
        spoken = False
        for index in indexes:
            for part in readings[index].parts:
                if part.hosted:
                    continue
                if part.kind is Kind.CALL:
                    waiting[part.call_id] = index
                elif part.kind is not Kind.RESULT:
                    spoken = spoken or not part.nested
                elif waiting.pop(part.call_id, None) is None and part.call_id not in running:
                    yield rules.orphan(index, part.call_id)
                else:
                    running = running | {part.call_id} if part.pending else running - {part.call_id}
                    if spoken:
                        yield Violation(index, "result-order", f"result {part.call_id} follows other content")
        if role != "model":
            yield from rules.unanswered(waiting)
            waiting.clear()
    yield from rules.unanswered(waiting)


def _server_calls(readings: Sequence[Reading]) -> Iterator[Violation]:
    """A server call may wait across rounds of client results, but the user cannot speak meanwhile."""
    called: set[str] = set()
    pending: set[str] = set()
    for index, (role, parts) in enumerate(readings):
        for part in parts:
            if not part.hosted:
                continue
            if part.kind is Kind.CALL:
                called.add(part.call_id)
                pending.add(part.call_id)
            elif part.call_id in called:
                called.remove(part.call_id)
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
        before = readings[turns[number - 1][1][-1]] if number else Reading("system", [])
        after_server_result = any(part.hosted for part in before.parts[-1:])
        if before.role not in ("user", "tool") and not after_server_result:
            yield Violation(indexes[0], "system-placement", "a system message does not follow a user turn")
        elif number + 1 < len(turns) and turns[number + 1][0] != "model":
            yield Violation(indexes[-1], "system-placement", "a system message is neither last nor before the model")
