"""The `contents` of Google's Gemini API, in the REST spelling or the Python SDK's."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role
from turnfold_engine.formats import rules
from turnfold_engine.formats.base import FlatFormat, attachment_of
from turnfold_engine.formats.classes import table
from turnfold_engine.formats.fields import objects, one_of, optional, optional_objects, required
from turnfold_engine.formats.media import ANY_FILE
from turnfold_engine.formats.opaque import hosted_call, hosted_result, opaque, signature_length
from turnfold_engine.formats.paths import at, delete_at, get_path
from turnfold_engine.formats.rules import Clue, Reading, Violation
from turnfold_engine.formats.values import TEXT_KINDS, call, effective_role, result, sorted_json

# Older SDKs answer calls as "function", and the Python SDK's own examples answer them as "tool".
ROLES: dict[str, Role] = {"user": "user", "model": "model", "function": "user", "tool": "user"}
PART_CLASSES = table("gemini")  # A part has no type, so these are the fields that say what it is.
URL_SAFE_TO_STANDARD = str.maketrans("-_", "+/")


class Gemini(FlatFormat):
    name = "gemini"
    image_rule = "gemini-3"

    def read(self, message: Json) -> Reading:
        # Both fields may be left out, but not by a message that has another format's fields.
        is_bare = message.keys() <= {"role", "parts"}
        role = "user" if is_bare and message.get("role") in (None, "") else ROLES[one_of(message, "role", ROLES)]
        nodes = optional_objects(message, "parts") if is_bare else objects(message, "parts")
        parts = []
        for node, path in nodes:
            first, *attachments = _node(node, path, role)
            if signature := _field(node, "thoughtSignature"):
                is_fixed = first.fixed or first.kind is Kind.REASONING
                first = replace(first, ciphertext=signature_length(signature), fixed=is_fixed)
            parts += [first, *attachments]
        return Reading(effective_role(role, parts), parts)

    def check_nearby(self, messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
        yield from _rounds(readings)
        for index, part in rules.parts_of_kind(readings, Kind.OPAQUE):
            if _field(node := at(messages[index], part.path), "functionCall") or _field(node, "functionResponse"):
                problem = "calls belong to the model's turns and responses to the user's"
                yield Violation(index, "misplaced-block", problem)
        yield from (rules.empty(index) for index, reading in enumerate(readings) if not reading.parts)
        yield from rules.no_lone_reasoning(readings)
        yield from rules.user_ends(readings)
        # An empty text is how a streamed reply carries its signature.
        unsigned = [
            Reading(role, [part for part in parts if part.text or not _signed(at(message, part.path))])
            for message, (role, parts) in zip(messages, readings, strict=True)
        ]
        yield from rules.no_blank_text(unsigned)

    def clues(self, message: Json, reading: Reading) -> Iterator[Clue]:
        yield from rules.signature_clues(reading, lambda part: _signed(at(message, part.path)))
        for node in message.get("parts") or ():
            if _signed(node):
                yield "signature", None
            elif _field(node, "toolCall") or _field(node, "toolResponse"):
                yield "unsigned-built-in", None

    def remove(self, message: Json, part: Part) -> None:
        removed = at(message, part.path)
        delete_at(message, part.path)
        if part.kind is Kind.CALL and not part.hosted and _signed(removed):
            first = next((node for node in message["parts"] if _field(node, "functionCall") is not None), None)
            if first and not _signed(first):
                first[_key(removed, "thoughtSignature")] = rules.NO_SIGNATURE

    def set_input(self, message: Json, part: Part, arguments: Json) -> None:
        _field(at(message, part.path), "functionCall")["args"] = arguments

    def result_text(self, node: Json) -> str:
        return _response_text(_field(node, "functionResponse").get("response") or {})

    def write_result(self, node: Json, text: str) -> None:
        answer = _field(node, "functionResponse")
        answer["response"] = {"error" if get_path(answer, "response", "error") else "output": text}


@cache
def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


def _key(node: Json, name: str) -> str:
    return _snake_case(name) if node.get(_snake_case(name)) is not None else name


def _field(node: Json, name: str) -> Any:
    return node.get(_key(node, name))


def _object(node: Json, name: str, path: Path) -> tuple[Json, Path] | None:
    key = _key(node, name)
    found = optional(node, key, dict, path)
    return None if found is None else (found, (*path, key))


def _signed(node: Json) -> bool:
    return bool(_field(node, "thoughtSignature"))


def _node(node: Json, path: Path, role: Role) -> list[Part]:
    if role == "model" and (found := _object(node, "functionCall", path)):
        tool_call, inner = found
        return [call(path, *_identity(tool_call, inner), optional(tool_call, "args", dict, inner) or {})]
    if role == "user" and (found := _object(node, "functionResponse", path)):
        return _response(*found)
    if media := _media(node, path):
        return [Part(Kind.ATTACHMENT, path, media=media)]
    if (text := optional(node, "text", str, path)) is not None:
        return [Part(Kind.REASONING if role == "model" and node.get("thought") else TEXT_KINDS[role], path, text)]
    found = _object(node, "toolCall", path) or _object(node, "toolResponse", path)
    call_id = optional(found[0], "id", str, found[1]) if found else None
    whole = replace(opaque(path, node), call_id=call_id or "")
    return [_hosted(node, whole) if role == "model" else whole]


def _hosted(node: Json, whole: Part) -> Part:
    """The call or result of a built-in tool, if the part is one."""
    for field, block_class in PART_CLASSES.items():
        if not isinstance(body := _field(node, field), dict):
            continue
        is_code = field in ("executableCode", "codeExecutionResult")
        name = "code_execution" if is_code else str(_field(body, "toolType") or "built_in_tool")
        call_id = str(body.get("id") or name)
        if block_class == "hosted-call":
            return hosted_call(whole, call_id, name, body if is_code else body.get("args") or {})
        if block_class == "hosted-result":
            return hosted_result(whole, call_id, failed=body.get("outcome") not in (None, "OUTCOME_OK"))
    return whole


def _identity(body: Json, path: Path) -> tuple[str, str]:
    """The id and the name of a call or a response. Without an id, they pair by name and order."""
    name = required(body, "name", str, path)
    return optional(body, "id", str, path) or name, name


def _response(answer: Json, path: Path) -> list[Part]:
    response = optional(answer, "response", dict, path) or {}
    call_id, name = _identity(answer, path)
    own = result(path[:-1], _response_text(response), call_id, name, True if response.get("error") else None)
    own = replace(own, pending=bool(_field(answer, "willContinue")))
    files = [(inner, _media(node, inner)) for node, inner in optional_objects(answer, "parts", path)]
    return [own, *(attachment_of(own, inner, media) for inner, media in files if media)]


def _response_text(response: Json) -> str:
    text = response.get("output", response.get("error"))
    return text if len(response) == 1 and isinstance(text, str) else sorted_json(response)


def _media(node: Json, path: Path) -> Media | None:
    inline = _object(node, "inlineData", path)
    if not (found := inline or _object(node, "fileData", path)):
        return None
    body, inner = found
    media_type = optional(body, _key(body, "mimeType"), str, inner) or ANY_FILE
    name = optional(body, _key(body, "displayName"), str, inner)
    level = get_path(_field(node, "mediaResolution"), "level")
    detail = level if isinstance(level, str) else None
    if inline:  # the Python SDK writes the URL-safe alphabet
        data = required(body, "data", str, inner).translate(URL_SAFE_TO_STANDARD)
        return Media(media_type, data, name=name, detail=detail)
    return Media(media_type, url=required(body, _key(body, "fileUri"), str, inner), name=name, detail=detail)


def _rounds(readings: Sequence[Reading]) -> Iterator[Violation]:
    """A message with calls must be followed by one that answers them all, in order."""
    calls: list[Part] = []
    running: set[str] = set()
    for index, (_, parts) in enumerate([*readings, Reading("user", [])]):
        results = [part for part in parts if part.kind is Kind.RESULT and not part.hosted]
        late = running - {part.call_id for part in calls}
        running = (running - {part.call_id for part in results}) | {part.call_id for part in results if part.pending}
        results = [part for part in results if part.call_id not in late]
        if len(results) != len(calls) or not all(map(_answers, results, calls)):
            asked, given = (Counter(part.call_id for part in group) for group in (calls, results))
            yield from rules.unanswered(dict.fromkeys(asked - given, index - 1))
            yield from (rules.orphan(index, call_id) for call_id in given - asked)
            if asked == given:
                yield Violation(index, "result-order", "the responses do not match their calls in name and order")
        calls = [part for part in parts if part.kind is Kind.CALL and not part.hosted]
        if calls and (index == 0 or readings[index - 1].role == "model"):
            yield Violation(index, "call-placement", "a turn of calls follows neither the user nor responses")


def _answers(answer: Part, tool_call: Part) -> bool:
    """Ids are compared only where both sides have one."""
    return answer.name == tool_call.name and (
        answer.call_id == tool_call.call_id or tool_call.name in (answer.call_id, tool_call.call_id)
    )
