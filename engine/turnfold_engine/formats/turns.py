"""The neutral format, for a host that converts its messages itself."""

from collections.abc import Iterator, Sequence

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role
from turnfold_engine.formats import rules
from turnfold_engine.formats.base import FlatFormat, attachment_of
from turnfold_engine.formats.fields import objects, one_of, optional, optional_objects, raise_invalid, required
from turnfold_engine.formats.media import inline_media, linked_media
from turnfold_engine.formats.opaque import opaque
from turnfold_engine.formats.paths import at
from turnfold_engine.formats.rules import Reading, Violation
from turnfold_engine.formats.values import TEXT_KINDS, call, output_text, result

ROLES: dict[str, Role] = {"system": "system", "user": "user", "assistant": "model"}


class Turns(FlatFormat):
    name = "turns"

    def read(self, message: Json) -> Reading:
        role = ROLES[one_of(message, "role", ROLES)]
        return Reading(role, [part for item, path in objects(message, "items") for part in _item(item, path, role)])

    def check_nearby(self, messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
        yield from rules.any_provider(readings)
        yield from rules.no_empty_list(messages, "items")

    def set_input(self, message: Json, part: Part, arguments: Json) -> None:
        at(message, part.path)["input"] = "" if isinstance(part.input, str) else arguments

    def result_text(self, node: Json) -> str:
        return output_text(node["output"])

    def write_result(self, node: Json, text: str) -> None:
        node["output"] = text

    def text_node(self, text: str, replaced: Json) -> Json:
        return {"kind": "text", "text": text}


def _item(item: Json, path: Path, role: Role) -> list[Part]:
    match required(item, "kind", str, path):
        case "text":
            return [Part(TEXT_KINDS[role], path, required(item, "text", str, path))]
        case "attachment":
            return [Part(Kind.ATTACHMENT, path, media=_media(item, path))]
        case "reasoning" | "tool" as kind if role != "model":
            problem = f"Expected `text | attachment | opaque` outside an assistant turn, got {kind!r}"
            raise_invalid(problem, (*path, "kind"))
        case "reasoning":
            return [Part(Kind.REASONING, path, optional(item, "text", str, path) or "")]
        case "tool":
            return _tool(item, path)
    return [opaque(path, {**item, "payload": None})]


def _tool(item: Json, path: Path) -> list[Part]:
    call_id, name = required(item, "callId", str, path), required(item, "name", str, path)
    tool_call = call(path, call_id, name, item.get("input", {}))
    is_error = optional(item, "isError", bool, path)
    files = [(inner, _media(file, inner)) for file, inner in optional_objects(item, "attachments", path)]
    if item.get("output") is None:
        if files:
            raise_invalid("Expected an output, even an empty one, beside attachments", (*path, "output"))
        return [tool_call]
    own = result(path, output_text(item["output"]), call_id, name, is_error)
    return [tool_call, own, *(attachment_of(own, inner, media) for inner, media in files)]


def _media(item: Json, path: Path) -> Media:
    media_type, name = required(item, "mediaType", str, path), optional(item, "name", str, path)
    if item.get("data") is None and item.get("url") is not None:
        return linked_media(required(item, "url", str, path), media_type, name)
    return inline_media(required(item, "data", str, path), media_type, name)
