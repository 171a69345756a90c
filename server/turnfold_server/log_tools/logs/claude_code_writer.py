"""Writes a view as a Claude Code log that can be resumed: a new session, with one unbranched chain of records.

Only messages are carried over. Claude Code's own reminders and listings are left out, as after its own compaction.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import NamedTuple
from uuid import UUID, uuid5

import msgspec

from turnfold_engine.base.parts import Json
from turnfold_server.log_tools.logs.log import Log
from turnfold_server.log_tools.logs.readers.claude_code import USAGE_FIELDS, Entry, is_result, live_entries
from turnfold_server.log_tools.logs.records import Record

_ENVIRONMENT_FIELDS = ("userType", "entrypoint", "cwd", "version", "gitBranch", "slug")
_OWN_FIELDS = ("isMeta", "promptId", "permissionMode", "planContent", "thinkingMetadata", "todos")
_SETTINGS = ("permission-mode", "pr-link")  # records that stand outside the chain, of which the latest holds
_NO_USAGE = dict.fromkeys([*USAGE_FIELDS, "output_tokens"], 0)  # Claude Code would trust the old figures, and compact
_TICK = timedelta(milliseconds=1)


class _Piece(NamedTuple):
    """What goes in one record."""

    number: int  # of its message in the view
    role: str
    blocks: list[Json]
    source: Entry | None  # None for what Turnfold wrote or shortened


def as_sent(view: list[Json]) -> list[Json]:
    """Claude Code sends all that stands between two replies as one message, and its log cannot say otherwise."""
    sent: list[Json] = []
    for role, neighbours in groupby(view, lambda message: message["role"]):
        if role == "user":
            sent.append({"role": role, "content": [block for each in neighbours for block in each["content"]]})
        else:
            sent += neighbours
    return sent


def without_thinking(view: list[Json]) -> list[Json]:
    """For a model whose signatures cover all that came before them, which includes the reminders that are left out."""
    thinking = ("thinking", "redacted_thinking")
    said = ([block for block in message["content"] if block["type"] not in thinking] for message in view)
    return [message | {"content": blocks} for message, blocks in zip(view, said, strict=True) if blocks]


def write_log(log: Log, view: list[Json], session: UUID) -> bytes:
    entries, _ = live_entries(log.records)
    records = [*_chain(_pieces(entries, view), entries[0], log.model, session), *_settings(log.records)]
    return msgspec.json.Encoder().encode_lines([record | {"sessionId": str(session)} for record in records])


def _pieces(entries: list[Entry], view: list[Json]) -> Iterator[_Piece]:
    sources = defaultdict(list)
    for entry in entries:
        for block in entry.blocks:
            sources[_identity(entry.role, block)].append(entry)
    placed = []
    for number, message in reversed(list(enumerate(view))):  # of two equal blocks, it is the newer that stays
        for block in reversed(message["content"]):
            found = sources[_identity(message["role"], block)]
            placed.append(_Piece(number, message["role"], [block], found.pop() if found else None))
    for _, run in groupby(reversed(placed), lambda piece: (piece.number, piece.source or id(piece))):
        pieces = list(run)
        yield pieces[0]._replace(blocks=[piece.blocks[0] for piece in pieces])


def _identity(role: str | None, block: Json) -> bytes:
    """A key that matches a block of the view to its source. Calls and results match by id, even after an edit."""
    call_id = block.get("id") or block.get("tool_use_id")
    return msgspec.json.encode([role, block["type"], call_id or block], order="sorted")


def _chain(pieces: Iterator[_Piece], first: Entry, model: str | None, session: UUID) -> Iterator[Json]:
    environment = _fields(first.record, _ENVIRONMENT_FIELDS)
    clock = (_time(first) or datetime.now(UTC)) - _TICK
    parent = None
    callers: dict[str, str] = {}
    for position, piece in enumerate(pieces):
        source, uuid = piece.source, str(uuid5(session, f"record {position}"))
        if source:
            environment |= _fields(source.record, _ENVIRONMENT_FIELDS)
        clock = max(clock + _TICK, _time(source) or clock)  # Claude Code resumes from the latest
        record = {"parentUuid": parent, "isSidechain": False, "type": piece.role, "uuid": uuid, **environment}
        record["timestamp"] = clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        if piece.role == "assistant":
            record["message"] = _reply(piece, f"msg_{uuid5(session, f'reply {piece.number}').hex}", model)
            callers |= {block["id"]: uuid for block in piece.blocks if block["type"] == "tool_use"}
        else:
            record |= _user_fields(piece, callers)
        yield record
        parent = uuid


def _reply(piece: _Piece, reply_id: str, model: str | None) -> Json:
    """The id joins a reply's records. It is new, so that tools which add up costs do not take this for the original."""
    original = piece.source.record.get("message") if piece.source else {"model": model}
    kept = {key: original.get(key) for key in ("model", "stop_reason", "stop_sequence")}
    return {"id": reply_id, "type": "message", "role": "assistant", "content": piece.blocks, "usage": _NO_USAGE, **kept}


def _user_fields(piece: _Piece, callers: dict[str, str]) -> Json:
    source, block = piece.source, piece.blocks[0]
    fields: Json = {"message": {"role": "user", "content": piece.blocks}}
    if is_result(block) and block["tool_use_id"] in callers:
        fields["sourceToolAssistantUUID"] = callers[block["tool_use_id"]]
    if source is None or source.message is None:
        return fields
    if piece.blocks == source.blocks:  # the copy for display stays only with a result that is whole
        fields["message"]["content"] = source.message.content
        fields |= _fields(source.record, ("toolUseResult", "imagePasteIds"))
    return fields | _fields(source.record, _OWN_FIELDS)


def _settings(records: list[Record]) -> Iterator[Json]:
    latest = {record.get("type"): record for record in records}
    yield from (latest[kind].value for kind in _SETTINGS if kind in latest)
    for kind, key in (("custom-title", "customTitle"), ("ai-title", "aiTitle")):
        if kind in latest and isinstance(title := latest[kind].get(key), str):
            yield {"type": "custom-title", "customTitle": f"{title.removesuffix(' (compacted)')} (compacted)"}
            return


def _fields(record: Record, keys: tuple[str, ...]) -> Json:
    return {key: record.get(key) for key in keys if record.get(key) is not None}


def _time(entry: Entry | None) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        time = datetime.fromisoformat(str(entry and entry.record.get("timestamp"))).astimezone(UTC)
        return time if datetime.min.year < time.year < datetime.max.year else None
    return None
