"""A Codex rollout: Responses items, among events that repeat them for display."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from turnfold_engine.base.parts import Json
from turnfold_server.log_tools.logs.log import Compaction, Log, usage_from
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
    times: dict[int, float] = {}
    compactions: list[Compaction] = []
    model, counts = None, _Counts()
    for record in records:
        payload = record.child("payload")
        match record.as_shape(_Line).type:
            case "response_item":
                for item in _items([payload]):
                    if (time := record.time("timestamp")) is not None:
                        times[len(items)] = time
                    counts.note_item(item, items)
                    items.append(item)
            case "turn_context":
                model = payload.text("model") or model
                counts.end_reply()
            case "compacted":
                is_undone, items = _has_originals(items), _undo_compaction(items, payload)
                compactions += [Compaction(len(items), payload.text("message") or "")] if is_undone else []
                counts.forget_from(len(items))
            case "event_msg" if payload.get("type") == "token_count":
                counts.note_count(payload.child("info"))
            case "event_msg" if payload.get("type") == "thread_rolled_back":
                _roll_back(items, payload.as_shape(_Rollback).num_turns)
                compactions = [each._replace(messages=min(each.messages, len(items))) for each in compactions]
                counts.forget_from(len(items))
    times = {index: time for index, time in times.items() if index < len(items)}
    billed = usage_from(counts.pairs)
    return Log("Codex log", _FORMAT, items, model=model, billed=billed, compactions=compactions, times=times)


class _Counts:
    """Pairs the provider's counts with their replies. Older versions write the count first, and newer ones last."""

    def __init__(self) -> None:
        self.pairs: list[tuple[int, int, int]] = []
        self._reply: int | None = None  # where a reply that has no count yet starts
        self._count = self._cached = 0  # a count that has no reply yet
        self._latest: object = None

    def note_item(self, item: Json, earlier: list[Json]) -> None:
        if item.get("role") == "user":
            self.end_reply()
        elif _is_from_model(item) and not (earlier and _is_from_model(earlier[-1])):
            self._reply = len(earlier)
            self._pair()

    def note_count(self, info: Record) -> None:
        if info.value is not None and info.value != self._latest:  # it is repeated with each change of the rate limits
            self._latest, usage = info.value, info.child("last_token_usage")
            self._count, self._cached = usage.tokens("input_tokens"), usage.tokens("cached_input_tokens")
            self._pair()

    def end_reply(self) -> None:
        self._reply, self._count = None, 0

    def forget_from(self, index: int) -> None:
        self.end_reply()
        while self.pairs and self.pairs[-1][0] >= index:
            self.pairs.pop()

    def _pair(self) -> None:
        if self._reply is not None and self._count:
            self.pairs.append((self._reply, self._count, self._cached))
            self.end_reply()


def _is_from_model(item: Json) -> bool:
    return item.get("role") == "assistant" or str(item.get("type")).endswith(("reasoning", "_call"))


def _has_originals(items: list[Json]) -> bool:
    return any(item.get("role") not in ("user", "developer", "system") for item in items)


def _is_unwrapped(records: list[Record]) -> bool:
    """The first rollouts held bare items, between records of state."""
    return any(record.get("record_type") == "state" for record in records)


def _items(records: list[Record]) -> list[Json]:
    return [record.as_message(_FORMAT) for record in records if record.get("type") not in _NEVER_SENT]


def _undo_compaction(items: list[Json], compaction: Record) -> list[Json]:
    summary = compaction.text("message") or ""
    if not _has_originals(items):
        if compaction.get("replacement_history") is not None:
            return _items(compaction.child("replacement_history").elements())
        return [*items, {"type": "message", "role": "user", "content": [{"type": "input_text", "text": summary}]}]
    # The reply in which the model wrote the summary is recorded like any other.
    if items[-1].get("role") == "assistant" and (said := _text(items[-1]).strip()) and summary.strip().endswith(said):
        items = items[:-1]
        while items and items[-1].get("type") == "reasoning":
            items.pop()
    return items


def _roll_back(items: list[Json], turns: int) -> None:
    """Codex also speaks as the user, to describe the environment, but that starts no turn."""
    for at in reversed(range(len(items))):
        if not turns:
            return
        if items[at].get("role") == "user" and not _CONTEXT.fullmatch(_text(items[at])):
            del items[at:]
            turns -= 1


def _text(item: Json) -> str:
    content = item.get("content")
    if not isinstance(content, list):
        return str(content or "")
    return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
