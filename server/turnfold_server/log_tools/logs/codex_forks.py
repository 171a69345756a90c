"""Finds the start of a Codex log that was forked or reverted. Such a log goes on from a place in another."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from turnfold_server.log_tools.logs.readers import codex
from turnfold_server.log_tools.logs.records import Record, Unreadable, decode_text, decompressed, split_records

_FOLDERS = ("sessions", "archived_sessions")  # in Codex's home


class _Base(Struct):
    thread_id: Annotated[str, Meta(min_length=1)]  # with which the other file's name ends
    end_byte_offset: Annotated[int, Meta(ge=0)]  # in that file, once it is decompressed


def with_inherited(records: list[Record], path: Path | None) -> tuple[list[Record], list[str]]:
    """The records, after those that they inherit, and a warning if some of those cannot be had."""
    seen = set()
    base = _base_of(records)
    while base:
        try:
            if base.thread_id in seen:
                raise Unreadable(None, "it is its own ancestor")
            seen.add(base.thread_id)
            inherited = _records_before(base, path)
            records, base = [*inherited, *records], _base_of(inherited)
        except (Unreadable, OSError) as problem:
            assert base
            return records, [
                f"The conversation starts in the Codex log {base.thread_id!r}, which was left out: {problem}."
            ]
    return records, []


def _base_of(records: list[Record]) -> _Base | None:
    if not records or records[0].get("type") != "session_meta":
        return None
    base = records[0].child("payload").child("history_base")
    return None if base.value is None else base.as_shape(_Base)


def _records_before(base: _Base, path: Path | None) -> list[Record]:
    if path is None:
        raise Unreadable(None, "it can be found only if this log is given by its path")
    data = decompressed(_find(base.thread_id, path.resolve()).read_bytes())
    if len(data) < base.end_byte_offset:
        raise Unreadable(None, "it ends before the place where this log takes over")
    records, warnings = split_records(decode_text(data[: base.end_byte_offset]))
    if warnings:
        raise Unreadable(None, "it is damaged or has been changed")
    codex.read(records, None)  # a fault that was met later would be reported with the wrong file's name
    return records


def _find(rollout_id: str, path: Path) -> Path:
    home = next((folder.parent for folder in path.parents if folder.name in _FOLDERS), None)
    files = [*path.parent.glob("rollout-*")]
    if home:
        files += [file for name in _FOLDERS for file in (home / name).rglob("rollout-*")]
    for ending in (f"{rollout_id}.jsonl", f"{rollout_id}.jsonl.zst"):
        for file in files:
            if file.name.endswith(ending):
                return file
    raise Unreadable(None, "it is neither beside this log nor in Codex's folders around it")
