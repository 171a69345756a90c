"""What `opencode export` prints."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from turnfold_engine.base.parts import Json
from turnfold_server.log_tools.logs.log import Compaction, Log, times_from, usage_from
from turnfold_server.log_tools.logs.records import Record


class _Revert(Struct):
    message_id: str = field(name="messageID")
    part_id: str | None = field(default=None, name="partID")


class _Session(Struct):
    revert: _Revert | None = None


def recognises(records: list[Record]) -> bool:
    """A trajectory has `info` and `messages` too, but only a session has an id."""
    return len(records) == 1 and records[0].child("info").get("id") is not None and "messages" in records[0].value


def read(records: list[Record], format_name: str | None) -> Log:
    (export,) = records
    found = export.child("messages").elements()
    messages = [record.as_message("opencode") for record in found]
    if revert := export.child("info").as_shape(_Session).revert:
        messages = _reverted(messages, revert)
    messages = _without_compactions(messages)
    infos = [Record(message["info"], None) for message in messages]
    times = times_from(info.child("time").time("created") for info in infos)
    billed = usage_from((at, *_prompt_tokens(info)) for at, info in enumerate(infos))
    compactions = {
        Compaction(next((at for at, time in times.items() if time >= changed), len(messages)), summary)
        for changed, summary in _changes(found)
        if changed is not None and changed > times.get(0, 0)
    }
    for record in found:
        for part in record.child("parts").elements():
            _show_output(part.child("state").get("time"))
    models = (record.child("info").text("modelID") for record in reversed(found))
    model = next(filter(None, models), None)
    return Log(
        "OpenCode export",
        "opencode",
        messages,
        model=model,
        billed=billed,
        compactions=sorted(compactions, key=lambda each: each.messages),
        times=times,
    )


def _changes(messages: list[Record]) -> Iterator[tuple[float | None, str | None]]:
    """When OpenCode pruned or compacted, each with its `Compaction.summary`."""
    for message in messages:
        for part in message.child("parts").elements():
            yield part.child("state").child("time").time("compacted"), None
            if part.get("type") == "compaction":
                yield message.child("info").child("time").time("created"), ""


def _prompt_tokens(info: Record) -> tuple[int, int]:
    """All of them, and those that were cached."""
    tokens = info.child("tokens")
    cache = tokens.child("cache")
    return tokens.tokens("input") + cache.tokens("read", "write"), cache.tokens("read")


def _reverted(messages: list[Json], revert: _Revert) -> list[Json]:
    """What the user undid stays in the session until the next prompt."""
    for at, message in enumerate(messages):
        if message["info"].get("id") == revert.message_id:
            part_ids = [part.get("id") for part in message["parts"]]
            kept = part_ids.index(revert.part_id) if revert.part_id and revert.part_id in part_ids else 0
            return [*messages[:at], {**message, "parts": message["parts"][:kept]}] if kept else messages[:at]
    return messages


def _without_compactions(messages: list[Json]) -> list[Json]:
    """A compaction is a request for a summary, the summary, and often a made-up prompt to carry on."""
    kept: list[Json] = []
    has_originals, compacting = False, False
    for message in messages:
        parts = message["parts"]
        compacting = (
            any(part.get("type") == "compaction" for part in parts)
            or message["info"].get("summary") is True  # on a user's message, this field holds diffs
            or (compacting and message["info"]["role"] == "user" and all(part.get("synthetic") for part in parts))
        )
        has_originals = has_originals or not compacting
        if not (compacting and has_originals):
            kept.append(message)
    return kept


def _show_output(time: Any) -> None:
    """OpenCode prunes an output by stamping it, and leaves the text in place."""
    if isinstance(time, dict):
        time.pop("compacted", None)
