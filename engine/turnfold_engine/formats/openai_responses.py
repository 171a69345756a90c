"""OpenAI's Responses API, where each item of the input is one message."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Marker, Media, Part, Path, Role, to_json
from turnfold_engine.formats import rules
from turnfold_engine.formats.classes import table
from turnfold_engine.formats.fields import one_of, optional, optional_objects, raise_bad_field, required
from turnfold_engine.formats.markers import MarkedFormat
from turnfold_engine.formats.media import ANY_FILE, ANY_IMAGE, inline_media, linked_media
from turnfold_engine.formats.opaque import ciphertext_in, hosted_result, media_in, opaque, opaque_text
from turnfold_engine.formats.paths import delete_path, get_path
from turnfold_engine.formats.references import tools_defined
from turnfold_engine.formats.rules import Clue, Reading, Violation
from turnfold_engine.formats.values import call, decoded, encoded_call, made_by_code, result

ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "model"}
ENVELOPE = ("type", "id", "call_id", "status", "execution")
ITEM_CLASSES = table("openai-responses-items")
# The fields that say what a provider-run item was asked to do.
HOSTED_INPUTS = ("action", "arguments", "queries", "code", "revised_prompt")
# The model's items that may be sent without an id. The provider refuses any other that lacks one.
OPTIONAL_ID = ("message", "function_call", "custom_tool_call", "shell_call", "apply_patch_call", "tool_search_call")


class OpenAIResponses(MarkedFormat):
    name = "openai-responses"
    image_rule = "gpt-5.5"
    text_types = ("input_text", "output_text", "text")
    result_content = ("output",)
    markable_types = ("input_text", "input_image", "input_file", "input_audio")

    def read(self, message: Json) -> Reading:
        role, parts = self._read_item(message)
        if code_id := get_path(message, "caller", "caller_id"):
            parts = [made_by_code(part, code_id) for part in parts]
        return Reading(role, [replace(part, pending=True) for part in parts] if message.get("async") else parts)

    def _read_item(self, item: Json) -> Reading:
        match kind := _item_type(item):
            case "message":
                role = ROLES[one_of(item, "role", ROLES)]
                return Reading(role, self.read_content(item, role))
            case "function_call" | "custom_tool_call":
                call_id, name = required(item, "call_id", str), required(item, "name", str)
                if kind == "function_call":
                    return Reading("model", [encoded_call((), call_id, name, required(item, "arguments", str))])
                return Reading("model", [call((), call_id, name, required(item, "input", str))])
            case "function_call_output" | "custom_tool_call_output" if item.get("output") is None:
                raise_bad_field(item, "output", "str | array", ())
            case "function_call_output" if item.get("call_id") is None:  # it answers no call
                return Reading("user", [opaque((), item, ("id",))])
            case "function_call_output" | "custom_tool_call_output":
                return Reading("tool", self.read_result(item, (), required(item, "call_id", str)))
            case "reasoning":
                sections = [*optional_objects(item, "summary"), *optional_objects(item, "content")]
                text = "\n".join(required(section, "text", str, path) for section, path in sections)
                return Reading("model", [Part(Kind.REASONING, (), text, ciphertext=ciphertext_in(item))])
            case "compaction":
                return Reading("model", [replace(opaque((), item, ("id",)), kind=Kind.COMPACTION)])
        # Built-in tools pair by `call_id`, and so do new ones that are named like them. The rest stand alone.
        call_id = optional(item, "call_id", str) or ""
        if kind == "local_shell_call_output":
            call_id = call_id or required(item, "id", str)
        if call_id and kind.endswith("_output"):
            return Reading("tool", self._read_built_in_output(item, call_id))
        if call_id and (kind.endswith("_call") or kind == "program"):
            return Reading("model", [_built_in_call(item, call_id)])
        return _read_lone_item(item, kind)

    def read_block(self, block: Json, path: Path, role: Role) -> list[Part]:
        parts = super().read_block(block, path, role)
        if block["type"] == "input_audio":
            return [replace(part, hashed_as=opaque(path, block)) for part in parts]
        return parts

    def _read_built_in_output(self, item: Json, call_id: str) -> list[Part]:
        output, is_error = item.get("output"), True if item.get("status") == "failed" else None
        if item["type"] == "apply_patch_call_output":  # in other items, "completed" says only that the output is whole
            is_error = bool(is_error)
        if isinstance(output, str):
            return self.read_result(item, (), call_id, is_error=is_error)
        if get_path(output, "type") == "computer_screenshot":
            screenshot = _image(item["output"], ("output",))
            return [
                replace(result((), "", call_id, "", is_error), fixed=True),
                Part(Kind.ATTACHMENT, (), "", call_id, fixed=True, nested=True, media=screenshot),
            ]
        whole = replace(result((), opaque_text(item, ENVELOPE), call_id, "", is_error), fixed=True)
        if item["type"] == "shell_call_output":
            return [_shell_output(item, whole)]
        loads, marker = tools_defined(item.get("tools")), self.marker(output)
        return [replace(whole, ciphertext=ciphertext_in(item), embedded=media_in(item), loads=loads, marker=marker)]

    def media(self, block: Json, path: Path) -> Media | None:
        if block["type"] == "input_image":
            return _image(block, path)
        if block["type"] == "input_audio":
            media_type = str(get_path(block, "format", "type") or "audio/*")
            url = optional(block, "audio_url", str, path) or optional(block, "file_id", str, path)
            return linked_media(url, media_type) if url else None
        if block["type"] != "input_file":
            return None
        name = optional(block, "filename", str, path)
        if url := optional(block, "file_url", str, path) or optional(block, "file_id", str, path):
            return linked_media(url, ANY_FILE, name)
        return inline_media(optional(block, "file_data", str, path) or "", ANY_FILE, name)

    def check_nearby(self, messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
        # A result may come at any later point, so every item is checked as a tool message, which ends no round.
        yield from rules.results_come_next([Reading("tool", parts) for _, parts in readings])
        yield from rules.no_lone_reasoning(readings)
        yield from (rules.empty(index) for index, reading in enumerate(readings) if not reading.parts)

    def clues(self, message: Json, reading: Reading) -> Iterator[Clue]:
        yield from super().clues(message, reading)
        if (item_id := message.get("id")) and isinstance(item_id, str):
            yield "id", item_id

    def mark(self, message: Json, marker: Marker) -> bool:
        if message.get("type") in ("function_call_output", "custom_tool_call_output") and message.get("call_id"):
            return self.mark_content(message, "output", marker)
        is_input = _item_type(message) == "message" and message["role"] != "assistant"
        return is_input and super().mark(message, marker)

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


def _built_in_call(item: Json, call_id: str) -> Part:
    kind = item["type"]
    body = {key: value for key, value in item.items() if key not in ENVELOPE and value is not None}
    whole = call((), call_id, kind, next(iter(body.values())) if len(body) == 1 else body, fixed=True)
    action = body.get("action") or body.get("operation") or body.get("code") or whole.input
    in_container = str(get_path(item, "environment", "type")).startswith("container")
    is_hosted = ITEM_CLASSES.get(kind) == "hosted-call" or item.get("execution") == "server" or in_container
    return replace(call((), call_id, kind, action, fixed=True), hosted=is_hosted, hashed_as=whole)


def _read_lone_item(item: Json, kind: str) -> Reading:
    whole = opaque((), item, () if kind == "item_reference" else ("id",))
    match ITEM_CLASSES.get(kind):
        case "approval" if kind == "mcp_approval_request":
            return Reading("model", [replace(whole, name=required(item, "id", str))])
        case "approval":
            return Reading("tool", [replace(whole, name=required(item, "approval_request_id", str))])
        case "hosted-item" | "call" | "result":  # a tool search that the provider runs has no `call_id`
            return Reading("model", [_hosted_item(item, whole)])
        case "definitions":
            return Reading("model", [replace(whole, loads=tools_defined(item.get("tools")))])
        case "setting":
            return Reading("system", [whole])
    if kind == "agent_message":  # another agent's words, which may be this one's only statement of its task
        is_from_subagent = str(item.get("author")).startswith(f"{item.get('recipient')}/")
        return Reading("user", [replace(whole, is_report=is_from_subagent, fixed=True)])
    return Reading(ROLES.get(str(item.get("role")), "model"), [whole])


def _hosted_item(item: Json, whole: Part) -> Part:
    name, asked = str(item.get("name") or item["type"]), {key: item[key] for key in HOSTED_INPUTS if item.get(key)}
    inner = decoded(text) if isinstance(text := item.get("arguments"), str) else next(iter(asked.values()), None)
    own = hosted_result(whole, "", failed=item.get("status") == "failed" or bool(item.get("error")))
    given = inner if isinstance(inner, dict) else asked
    return replace(own, name=name, input=given, loads=tools_defined(item.get("tools")))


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
    url = optional(block, "file_id", str, path) or optional(block, "image_url", str, path) or ""
    return linked_media(url, ANY_IMAGE, detail=optional(block, "detail", str, path))
