"""A Gemini CLI session: one JSON document, or a header followed by messages and amendments to them."""

import re
from typing import Any

from msgspec import Struct

from turnfold_engine.base.parts import Json
from turnfold_server.log_tools.logs.log import Log, usage_from
from turnfold_server.log_tools.logs.records import Record, left_out_warnings

_Parts = str | Json | list[str | Json] | None
_TYPES = ("user", "gemini", "info", "warning", "error")
_SLASH_COMMAND = re.compile(r"/[a-z][\w:-]*(\s|$)")


class _Call(Struct):
    id: str
    name: str
    args: Json = {}
    result: _Parts = None


class _Message(Struct, rename="camel"):
    id: str
    type: str
    content: _Parts = None
    tool_calls: list[_Call] = []
    model: str | None = None


def recognises(records: list[Record]) -> bool:
    return bool(records) and None not in (records[0].get("sessionId"), records[0].get("projectHash"))


def read(records: list[Record], format_name: str | None) -> Log:
    held = _apply_amendments(records)
    messages = [record.as_shape(_Message) for record in held]
    # Newer versions record a turn of results as a user's message too.
    recorded = {_result_id(part) for message in messages if message.type == "user" for part in _parts(message.content)}
    contents: list[Json] = []
    counts: dict[int, tuple[int, int, int]] = {}
    times: dict[int, float] = {}
    for record, message in zip(held, messages, strict=True):
        for role, parts in _turns(message, recorded):
            if parts and contents and _continues(contents[-1], parts[0]):
                parts = [*contents.pop()["parts"], *parts]
            if parts:
                if (time := record.time("timestamp")) is not None:
                    times.setdefault(len(contents), time)
                if role == "model" and (count := record.child("tokens").tokens("input")):
                    counts.setdefault(len(contents), (len(contents), count, record.child("tokens").tokens("cached")))
                content = {"role": role, "parts": sorted(parts, key=lambda part: not _result_id(part))}
                contents.append(Record(content, record.line, record.path).as_message("gemini"))
    model = next((message.model for message in reversed(messages) if message.model), None)
    warnings = left_out_warnings(held, _TYPES)
    return Log("Gemini CLI log", "gemini", contents, warnings, model, billed=usage_from(counts.values()), times=times)


def _apply_amendments(records: list[Record]) -> list[Record]:
    held: dict[str, Record] = {}
    for record in records:
        changes = record.child("$set") if record.get("$set") is not None else record
        if (rewound := record.text("$rewindTo")) is not None:
            held = dict(list(held.items())[: list(held).index(rewound) if rewound in held else 0])
        elif changes.get("messages") is not None:
            held = _after_checkpoint(held, {_id(message): message for message in changes.child("messages").elements()})
        elif changes is record and record.get("sessionId") is None:
            held[_id(record)] = record  # a message is written again as its calls finish
    return list(held.values())


def _id(record: Record) -> str:
    return record.as_shape(_Message).id


def _after_checkpoint(held: dict[str, Record], checkpoint: dict[str, Record]) -> dict[str, Record]:
    """A checkpoint has been summarised or masked, so where the originals are held it only says where they end."""
    if not any(record.get("type") == "gemini" for record in held.values()):
        return checkpoint
    last = next(reversed(checkpoint), None)
    return dict(list(held.items())[: list(held).index(last) + 1]) if last in held else held


def _turns(message: _Message, recorded: set[str | None]) -> list[tuple[str, list[Json]]]:
    parts = _parts(message.content)
    if message.type == "user":
        return [] if parts and _SLASH_COMMAND.match(str(parts[0].get("text"))) else [("user", parts)]
    if message.type != "gemini":  # a notice for the user's eyes
        return []
    if not any("functionCall" in part for part in parts):
        finished = [call for call in message.tool_calls if call.result or call.id in recorded]
        parts += [{"functionCall": {"id": call.id, "name": call.name, "args": call.args}} for call in finished]
    results: list[Json] = []
    for call in message.tool_calls:
        if call.id not in recorded:
            results += [part for part in _result(call) if part not in results]  # each may hold the whole turn's
    return [("model", parts), ("user", results)]


def _continues(content: Json, part: Json) -> bool:
    """One turn may be recorded in pieces: a reply's text and then its calls, or results as they arrive."""
    if "functionCall" in part:
        return bool(content["role"] == "model")
    return bool(_result_id(part) and _result_id(content["parts"][0]))


def _result(call: _Call) -> list[Json]:
    if isinstance(call.result, str) and call.result:
        return [{"functionResponse": {"id": call.id, "name": call.name, "response": {"output": call.result}}}]
    return _parts(call.result)


def _parts(content: _Parts) -> list[Json]:
    listed: list[Any] = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else part for part in listed if part]


def _result_id(part: Json) -> str | None:
    """The id of the call that the part answers, or its name where it has no id."""
    response = part.get("functionResponse")
    return str(response.get("id") or response.get("name")) if isinstance(response, dict) else None
