"""A pi session: a tree of entries, whose last one is the leaf. The oldest sessions are a plain sequence."""

from datetime import datetime
from itertools import pairwise
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from turnfold_engine.base.parts import Json
from turnfold_server.log_tools.logs.branches import Link, live_branch
from turnfold_server.log_tools.logs.log import Compaction, Log, times_from, usage_from
from turnfold_server.log_tools.logs.records import Record, unknown_type_warnings

# For each entry that pi turns into a message: the message's role, and the fields that it takes over.
_MESSAGE_FROM_ENTRY = {
    "custom_message": ("custom", ["customType", "content", "display", "details"]),
    "branch_summary": ("branchSummary", ["summary", "fromId"]),
    "compaction": ("compactionSummary", ["summary", "tokensBefore"]),
}


class _Entry(Struct, rename="camel"):
    type: str
    id: str | None = None
    parent_id: str | UnsetType | None = UNSET


class _Replacement(Struct):
    content: str | list[Json]


class _ContextEdit(Struct, rename="camel"):
    target_id: str
    replacement: _Replacement | None


def recognises(records: list[Record]) -> bool:
    return any(
        record.get("type") == "session" or (record.get("type") == "message" and record.get("message") is not None)
        for record in records
    )


def read(records: list[Record], format_name: str | None) -> Log:
    entries = [(record, record.as_shape(_Entry)) for record in records if record.get("type") != "session"]
    positions, warnings = live_branch(
        [Link(entry.id, entry.parent_id, record.line) for record, entry in entries], len(entries) - 1
    )
    branch = [entries[position][0] for position in positions]
    edits = [record.as_shape(_ContextEdit) for record in branch if record.get("type") == "context_edit"]
    replacements = {edit.target_id: edit.replacement for edit in edits}
    sent = _without_compactions(branch)
    summaries_before = {
        id(following): str(each.get("summary") or "")
        for each, following in pairwise(branch)
        if each.get("type") == "compaction" and each is not sent[0]
    }
    messages: list[Json] = []
    counts, compactions = [], []
    for record in sent:
        if id(record) in summaries_before:
            compactions.append(Compaction(len(messages), summaries_before[id(record)]))
        message = _message(record)
        if message and record.get("id") in replacements:
            message = _edited(message, replacements[record.get("id")])
        if message is not None:
            if message.get("role") == "assistant":
                usage = record.child("message").child("usage")
                counts.append(
                    (len(messages), usage.tokens("input", "cacheRead", "cacheWrite"), usage.tokens("cacheRead"))
                )
            messages.append(Record(message, record.line, f"{record.path}.message").as_message("pi"))
    warnings += unknown_type_warnings(branch, ("message",))
    times = times_from(Record(message, None).time("timestamp") for message in messages)
    billed = usage_from(counts)
    return Log("pi log", "pi", messages, warnings, _model(branch), billed=billed, compactions=compactions, times=times)


def _without_compactions(branch: list[Record]) -> list[Record]:
    """The first summary stays, at the front, if no message stands before the entries that it kept."""
    compactions = [record for record in branch if record.get("type") == "compaction"]
    others = [record for record in branch if record.get("type") != "compaction"]
    if not compactions:
        return others
    first_kept = compactions[0].get("firstKeptEntryId")
    for record in branch:
        if record is compactions[0] or (first_kept and record.get("id") == first_kept):
            return [compactions[0], *others]
        if record.get("type") == "message" and _message(record):
            break
    return others


def _message(record: Record) -> Json | None:
    if record.get("type") in _MESSAGE_FROM_ENTRY:
        role, fields = _MESSAGE_FROM_ENTRY[record.get("type")]
        taken = {field: record.get(field) for field in fields if record.get(field) is not None}
        made = record.child("timestamp").as_shape(datetime)
        return {"role": role, **taken, "timestamp": round(made.timestamp() * 1000)}
    if record.get("type") != "message":
        return None
    message: Json = record.child("message").as_shape(dict)
    match message.get("role"):
        case "system":  # pi keeps these out of the conversation that it shows to extensions
            return None
        case "hookMessage":
            return {**message, "role": "custom"}
        case "user" | "assistant" | "toolResult" if message.get("content", UNSET) is None:
            return {**message, "content": []}
    return message


def _edited(message: Json, replacement: _Replacement | None) -> Json | None:
    if replacement is None:
        return None
    content: Any = replacement.content
    if isinstance(content, str) and message.get("role") in ("assistant", "toolResult"):
        content = [{"type": "text", "text": content}]
    return {**message, "content": content}


def _model(branch: list[Record]) -> str | None:
    named = (record.text("modelId") or record.child("message").text("model") for record in reversed(branch))
    return next(filter(None, named), None)
