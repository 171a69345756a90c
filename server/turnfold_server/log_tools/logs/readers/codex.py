"""A Codex rollout: Responses items, among events that repeat them for display."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from turnfold_engine.base.parts import Json
from turnfold_server.log_tools.logs.log import Log
from turnfold_server.log_tools.logs.records import Record

_FORMAT = "openai-responses"
_NEVER_SENT = ("ghost_snapshot", "other")
_CONTEXT = re.compile(r"\s*(# AGENTS\.md instructions.*|<(\w++)[^>]*>.*</\2>\s*)", re.DOTALL)


class _Line(Struct):
    type: str
    payload: Json


class _Rollback(Struct):
    num_turns: Annotated[int, Meta(ge=0)]


def recognises(records: list[Record]) -> bool:
    return _is_unwrapped(records) or any(
        record.get("type") in ("session_meta", "response_item", "compacted") and record.get("payload") is not None
        for record in records
    )


def read(records: list[Record], format_name: str | None) -> Log:
    if _is_unwrapped(records):
        return Log("Codex log", _FORMAT, _items([record for record in records if record.get("type") is not None]))
    items: list[Json] = []
    model = None
    for record in records:
        payload = record.child("payload")
        match record.as_shape(_Line).type:
            case "response_item":
                items += _items([payload])
            case "turn_context":
                model = payload.text("model") or model
            case "compacted":
                items = _undo_compaction(items, payload)
            case "event_msg" if payload.get("type") == "thread_rolled_back":
                items = _rolled_back(items, payload.as_shape(_Rollback).num_turns)
    return Log("Codex log", _FORMAT, items, model=model)


def _is_unwrapped(records: list[Record]) -> bool:
    """The first rollouts held bare items, between records of state."""
    return any(record.get("record_type") == "state" for record in records)


def _items(records: list[Record]) -> list[Json]:
    return [record.as_message(_FORMAT) for record in records if record.get("type") not in _NEVER_SENT]


def _undo_compaction(items: list[Json], compaction: Record) -> list[Json]:
    summary = compaction.text("message") or ""
    if all(item.get("role") in ("user", "developer", "system") for item in items):  # the originals are elsewhere
        if compaction.get("replacement_history") is not None:
            return _items(compaction.child("replacement_history").elements())
        return [*items, {"type": "message", "role": "user", "content": [{"type": "input_text", "text": summary}]}]
    # The reply in which the model wrote the summary is recorded like any other.
    if items[-1].get("role") == "assistant" and (said := _text(items[-1]).strip()) and summary.strip().endswith(said):
        items = items[:-1]
        while items and items[-1].get("type") == "reasoning":
            items.pop()
    return items


def _rolled_back(items: list[Json], turns: int) -> list[Json]:
    """Codex also speaks as the user, to describe the environment, but that starts no turn."""
    starts = [at for at, item in enumerate(items) if item.get("role") == "user" and not _CONTEXT.fullmatch(_text(item))]
    undone = starts[-turns:] if turns else []
    return items[: undone[0]] if undone else items


def _text(item: Json) -> str:
    content = item.get("content")
    if not isinstance(content, list):
        return str(content or "")
    return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
