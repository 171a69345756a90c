"""OpenCode's messages, as its `experimental.chat.messages.transform` hook sees them."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role
from turnfold_engine.formats import rules
from turnfold_engine.formats.base import FlatFormat, attachment_of
from turnfold_engine.formats.fields import objects, one_of, optional, optional_objects, required
from turnfold_engine.formats.media import linked_media
from turnfold_engine.formats.opaque import opaque
from turnfold_engine.formats.paths import at, delete_path, get_path, replace_at, set_path
from turnfold_engine.formats.provider_options import unbind_options, with_options
from turnfold_engine.formats.rules import Reading, Violation
from turnfold_engine.formats.values import TEXT_KINDS, call, never_sent, result, with_exit_code

ROLES: dict[str, Role] = {"user": "user", "assistant": "model"}
STATUSES = ("pending", "running", "completed", "error")
ID_FIELDS = ("id", "sessionID", "messageID")
UNSENT_TYPES = ("step-start", "step-finish", "patch", "snapshot", "agent", "retry")
UNSENT_FILES = ("text/plain", "application/x-directory")  # their content is in a synthetic text part

# What OpenCode sends in place of these parts, and of an output that it has hidden.
SUBSTITUTE_TEXTS = {"compaction": "What did we do so far?", "subtask": "The following tool was executed by the user"}
CLEARED = "[Old tool result content cleared]"


class OpenCode(FlatFormat):
    name = "opencode"
    citations_holder = ("metadata", "anthropic")

    def read(self, message: Json) -> Reading:
        role = ROLES[one_of(required(message, "info", dict), "role", ROLES, ("info",))]
        parts = [part for node, path in objects(message, "parts") for part in _node(node, path, role)]
        if role == "model":
            parts = with_options(message, parts, "metadata")
        # OpenCode leaves out a reply that failed, unless the user interrupted it.
        error = message["info"].get("error")
        has_failed = error and get_path(error, "name") != "MessageAbortedError"
        return Reading(role, never_sent(parts) if has_failed else parts)

    def check_nearby(self, messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
        violations = [
            *rules.any_provider(readings),
            *rules.blocks_in_role(messages, readings, ("tool", "reasoning")),
            *rules.no_empty_list(messages, "parts"),
        ]
        # OpenCode answers an unfinished call itself, and does not send what is left of a reply that failed.
        sent = (each for each in violations if not messages[each.message_index]["info"].get("error"))
        return (each for each in sent if each.rule != "unanswered-call")

    def set_text(self, message: Json, part: Part, text: str) -> None:
        node = at(message, part.path)
        if node["type"] in SUBSTITUTE_TEXTS:
            replace_at(message, part.path, self.text_node(text, node))
        else:
            super().set_text(message, part, text)

    def set_input(self, message: Json, part: Part, arguments: Json) -> None:
        at(message, part.path)["state"]["input"] = arguments

    def unbind(self, message: Json) -> bool:
        return unbind_options((node for node in message["parts"] if node["type"] in ("text", "tool")), "metadata")

    def result_text(self, node: Json) -> str:
        return _shown(node["state"], ())

    def write_result(self, node: Json, text: str) -> None:
        state = node["state"]
        if _hidden(state):  # the new text must show, and the old attachments must not
            delete_path(state, "time", "compacted")
            delete_path(state, "attachments")
        set_path(state, _text_field(state), text)

    def text_node(self, text: str, replaced: Json) -> Json:
        ids = {key: replaced[key] for key in ID_FIELDS if key in replaced}
        return ids | {"type": "text", "text": text, "synthetic": True}


def _node(node: Json, path: Path, role: Role) -> list[Part]:
    match required(node, "type", str, path), role:
        case "text", _:
            kind = Kind.CONTEXT if role == "user" and node.get("synthetic") else TEXT_KINDS[role]
            return [] if node.get("ignored") else [Part(kind, path, required(node, "text", str, path))]
        case "reasoning", "model":
            return [Part(Kind.REASONING, path, required(node, "text", str, path))]
        case "tool", "model":
            return _tool(node, path)
        case "file", _:
            media = _media(node, path)
            return [] if node["mime"] in UNSENT_FILES else [Part(Kind.ATTACHMENT, path, media=media)]
        case other, "user" if other in SUBSTITUTE_TEXTS:
            return [Part(Kind.CONTEXT, path, SUBSTITUTE_TEXTS[other])]
        case other, _ if other in UNSENT_TYPES:
            return []
    return [opaque(path, node, (*ID_FIELDS, "time", "metadata"))]


def _tool(node: Json, path: Path) -> list[Part]:
    call_id, name = required(node, "callID", str, path), required(node, "tool", str, path)
    state, inner = required(node, "state", dict, path), (*path, "state")
    status = one_of(state, "status", STATUSES, inner)
    tool_call = call(path, call_id, name, state.get("input", {}))
    if status in ("pending", "running"):
        return [tool_call]
    own = result(path, _shown(state, inner), call_id, name, status == "error")
    own = with_exit_code(own, get_path(state, "metadata", "exit"))
    if get_path(node, "metadata", "providerExecuted"):  # the provider accepts only its own result
        tool_call, own = replace(tool_call, fixed=True), replace(own, fixed=True)
    files = () if own.error_flag or _hidden(state) else optional_objects(state, "attachments", inner)
    return [tool_call, own, *(attachment_of(own, place, _media(file, place)) for file, place in files)]


def _hidden(state: Json) -> bool:
    return state["status"] == "completed" and bool(get_path(state, "time", "compacted"))


def _text_field(state: Json) -> tuple[str, ...]:
    if state["status"] == "completed":
        return ("output",)
    # A tool that was interrupted shows what it had written, not the error.
    partial = get_path(state, "metadata", "interrupted") and isinstance(get_path(state, "metadata", "output"), str)
    return ("metadata", "output") if partial else ("error",)


def _shown(state: Json, path: Path) -> str:
    *parents, key = _text_field(state)
    return CLEARED if _hidden(state) else required(get_path(state, *parents), key, str, (*path, *parents))


def _media(file: Json, path: Path) -> Media:
    url, media_type = required(file, "url", str, path), required(file, "mime", str, path)
    return linked_media(url, media_type, optional(file, "filename", str, path))
