"""OpenAI's Responses API, where each item of the input is one message."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role, to_json
from turnfold_engine.formats import rules
from turnfold_engine.formats.base import Reading, Violation
from turnfold_engine.formats.blocks import BlockFormat
from turnfold_engine.formats.fields import one_of, optional, optional_objects, raise_bad_field, required
from turnfold_engine.formats.media import ANY_FILE, ANY_IMAGE, inline_media, linked_media
from turnfold_engine.formats.paths import delete_path, get_path
from turnfold_engine.formats.values import call, encoded_call, opaque_text, result

ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "model"}
ENVELOPE = ("type", "id", "call_id", "status", "execution")
HOST_ITEMS = (
    "additional_tools",
    "compaction_trigger",
    "configuration_update",
    "current_time_reminder",
    "reasoning_deadline",
)
# The model's items that may be sent without an id. The provider refuses any other that lacks one.
OPTIONAL_ID = ("message", "function_call", "custom_tool_call", "shell_call", "apply_patch_call", "tool_search_call")


class OpenAIResponses(BlockFormat):
    name = "openai-responses"
    image_rule = "gpt-5.5"
    text_types = ("input_text", "output_text", "text")
    result_content = ("output",)

    def read(self, message: Json) -> Reading:
        match kind := _item_type(message):
            case "message":
                role = ROLES[one_of(message, "role", ROLES)]
                return Reading(role, self.read_content(message, role))
            case "function_call" | "custom_tool_call":
                call_id, name = required(message, "call_id", str), required(message, "name", str)
                if kind == "function_call":
                    return Reading("model", [encoded_call((), call_id, name, required(message, "arguments", str))])
                return Reading("model", [call((), call_id, name, required(message, "input", str))])
            case "function_call_output" if message.get("call_id") is None and message.get("name"):  # it answers no call
                return Reading("user", [Part(Kind.OPAQUE, (), opaque_text(message, ("id",)))])
            case "function_call_output" | "custom_tool_call_output":
                if message.get("output") is None:
                    raise_bad_field(message, "output", "str | array", ())
                return Reading("tool", self.read_result(message, (), required(message, "call_id", str)))
            case "reasoning":
                sections = [*optional_objects(message, "summary"), *optional_objects(message, "content")]
                text = "\n".join(required(section, "text", str, path) for section, path in sections)
                return Reading("model", [Part(Kind.REASONING, (), text)])
            case "compaction":
                return Reading("model", [Part(Kind.COMPACTION, (), opaque_text(message, ("id",)))])
        return self._read_built_in(message, kind)

    def _read_built_in(self, item: Json, kind: str) -> Reading:
        """Built-in tools that the host runs pair by `call_id`. Those that the provider runs stand alone."""
        call_id = optional(item, "call_id", str)
        if kind == "local_shell_call_output":
            call_id = call_id or required(item, "id", str)
        if call_id and kind.endswith("_output"):
            return Reading("tool", self._read_built_in_output(item, call_id))
        if call_id and (kind.endswith("_call") or kind == "program"):
            body = {key: value for key, value in item.items() if key not in ENVELOPE and value is not None}
            value = next(iter(body.values())) if len(body) == 1 else body
            whole = call((), call_id, kind, value, fixed=True)
            action = body.get("action") or body.get("operation") or value
            return Reading("model", [replace(call((), call_id, kind, action, fixed=True), hashed_as=whole)])
        text = opaque_text(item, () if kind == "item_reference" else ("id",))
        if kind == "mcp_approval_response":
            return Reading("tool", [Part(Kind.OPAQUE, (), text, name=required(item, "approval_request_id", str))])
        name = required(item, "id", str) if kind == "mcp_approval_request" else ""
        return Reading("system" if kind in HOST_ITEMS else "model", [Part(Kind.OPAQUE, (), text, name=name)])

    def _read_built_in_output(self, item: Json, call_id: str) -> list[Part]:
        output, is_error = item.get("output"), True if item.get("status") == "failed" else None
        if item["type"] == "apply_patch_call_output":  # in other items, "completed" says only that the output is whole
            is_error = bool(is_error)
        if isinstance(output, str):
            return self.read_result(item, (), call_id, is_error=is_error)
        if get_path(output, "type") != "computer_screenshot":
            whole = replace(result((), opaque_text(item, ENVELOPE), call_id, "", is_error), fixed=True)
            return [_shell_output(item, whole) if item["type"] == "shell_call_output" else whole]
        screenshot = _image(item["output"], ("output",))
        return [
            replace(result((), "", call_id, "", is_error), fixed=True),
            Part(Kind.ATTACHMENT, (), "", call_id, fixed=True, nested=True, media=screenshot),
        ]

    def media(self, block: Json, path: Path) -> Media | None:
        if block["type"] == "input_image":
            return _image(block, path)
        if block["type"] != "input_file":
            return None
        name = optional(block, "filename", str, path)
        if url := optional(block, "file_url", str, path) or optional(block, "file_id", str, path):
            return linked_media(url, ANY_FILE, name)
        return inline_media(required(block, "file_data", str, path), ANY_FILE, name)

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"type": "function", **super().tool(name, description, schema), "strict": False}

    def check(self, messages: Sequence[Json]) -> Iterator[Violation]:
        readings = [self.read(message) for message in messages]
        # A result may come at any later point, so every item is checked as a tool message, which ends no round.
        yield from rules.results_come_next([Reading("tool", parts) for _, parts in readings])
        yield from rules.no_lone_reasoning(readings)
        for index, item in enumerate(messages):
            if _item_type(item) == "message" and not readings[index].parts:
                yield rules.empty(index)
        ids = ((index, item["id"]) for index, item in enumerate(messages) if item.get("id"))
        yield from rules.unique_ids((index, item_id) for index, item_id in ids if isinstance(item_id, str))

    def note(self, text: str, neighbour: Json) -> Json:
        return {"type": "message", **super().note(text, neighbour)}

    def set_text(self, message: Json, part: Part, text: str) -> None:
        if _item_type(message) == "shell_call_output" and isinstance(chunks := message["output"], list):
            telling = next(filter(_chunk_failed, chunks), chunks[-1])
            message["output"] = [telling | {"stdout": text, "stderr": ""}]
        else:
            super().set_text(message, part, text)

    def set_input(self, message: Json, part: Part, arguments: Json) -> None:
        if message["type"] == "function_call":
            message["arguments"] = to_json(arguments)
        elif message["type"] == "custom_tool_call":
            message["input"] = ""

    def set_link(self, message: Json, part: Part, text: str) -> None:
        if not part.fixed:  # nothing but a screenshot can answer a computer call
            super().set_link(message, part, text)

    def unbind(self, message: Json) -> bool:
        return _item_type(message) in OPTIONAL_ID and delete_path(message, "id")


def _item_type(item: Json) -> str:
    """Messages and references may leave their type out."""
    return optional(item, "type", str) or ("item_reference" if item.keys() - {"type"} == {"id"} else "message")


def _shell_output(item: Json, whole: Part) -> Part:
    """The output has a chunk for each command. Their streams are read as one text, which can be rewritten."""
    chunks = item.get("output")
    if not (isinstance(chunks, list) and chunks and all(isinstance(chunk, dict) for chunk in chunks)):
        return whole
    streams = (chunk.get(stream) for chunk in chunks for stream in ("stdout", "stderr"))
    text = "\n".join(str(stream) for stream in streams if stream)
    failed = whole.error_flag or any(map(_chunk_failed, chunks))
    return replace(whole, text=text, outcome="failed" if failed else "succeeded", fixed=False, hashed_as=whole)


def _chunk_failed(chunk: Json) -> bool:
    return get_path(chunk, "outcome", "type") == "timeout" or bool(get_path(chunk, "outcome", "exit_code"))


def _image(block: Json, path: Path) -> Media:
    url = optional(block, "file_id", str, path) or required(block, "image_url", str, path)
    return linked_media(url, ANY_IMAGE, detail=optional(block, "detail", str, path))
