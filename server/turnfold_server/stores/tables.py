"""What is read from and written to one conversation's tables, within a transaction."""

import sqlite3
import uuid
import zlib
from collections.abc import Collection, Iterable
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from turnfold_engine.base.plan import Plan
from turnfold_engine.base.record import Record
from turnfold_engine.plans.archive import Original, members
from turnfold_server.service.storage import UNSAVED, Saved
from turnfold_server.stores.failures import Damaged
from turnfold_server.stores.schema import upgrade

T = TypeVar("T")


class _Row(msgspec.Struct):
    """Plans are large and seldom change, so they have rows of their own."""

    plan_ids: list[str]
    rest: Record


def read_key(db: sqlite3.Connection) -> str:
    (key,) = db.execute("SELECT key FROM conversation").fetchone() or [None]
    if not isinstance(key, str):
        raise Damaged("its key")
    return key


def read_version(db: sqlite3.Connection) -> str | None:
    found = db.execute("SELECT version FROM record").fetchone()
    return found[0] if found else None


def read_record(db: sqlite3.Connection, known: Saved = UNSAVED) -> Saved:
    if (version := read_version(db)) == known.version:
        return known
    if version is None:
        return UNSAVED
    row = _decoded(db.execute("SELECT checksum, body FROM record").fetchone(), _Row)
    query = "SELECT checksum, body FROM plans WHERE id = ?"
    plans = tuple(_decoded(db.execute(query, [plan_id]).fetchone(), Plan) for plan_id in row.plan_ids)
    return Saved(replace(row.rest, plans=plans), version)


def write_record(db: sqlite3.Connection, record: Record) -> str:
    upgrade(db)
    version, plans = uuid.uuid4().hex, {plan.id: plan for plan in record.plans}
    row = _encoded(_Row(list(plans), replace(record, plans=())))
    db.execute("REPLACE INTO record (rowid, version, checksum, body) VALUES (1, ?, ?, ?)", [version, *row])
    held = {plan_id for (plan_id,) in db.execute("SELECT id FROM plans")}
    db.executemany("DELETE FROM plans WHERE id = ?", ([old] for old in held - plans.keys()))
    db.executemany("INSERT INTO plans VALUES (?, ?, ?)", ((new, *_encoded(plans[new])) for new in plans.keys() - held))
    return version


def read_handles(db: sqlite3.Connection) -> list[str]:
    return [handle for (handle,) in db.execute("SELECT handle FROM originals ORDER BY id")]


def read_originals(db: sqlite3.Connection, handles: Collection[str]) -> dict[str, Original]:
    found = {}
    for handle in handles:
        for kind, checksum, text in db.execute("SELECT kind, checksum, text FROM originals WHERE handle = ?", [handle]):
            if not _is_intact(checksum, text, f"{handle} {kind}"):
                raise Damaged(f"the original {handle}")
            found[handle] = Original(handle, kind, text)
            if not all(_has_original(db, member.handle) for member in members(found[handle])):
                raise Damaged(f"the original {handle}")
    return found


def write_originals(db: sqlite3.Connection, originals: Iterable[Original]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO originals (handle, kind, characters, checksum, text) VALUES (?, ?, ?, ?, ?)",
        ((handle, kind, len(text), _checksum(text, f"{handle} {kind}"), text) for handle, kind, text in originals),
    )


def read_archive_size(db: sqlite3.Connection) -> tuple[int, int]:
    items, characters = db.execute("SELECT count(*), total(characters) FROM originals WHERE kind != 'range'").fetchone()
    return items, int(characters)


def read_summary(db: sqlite3.Connection, job: str) -> str | None:
    """A damaged summary counts as missing, since it can be asked for again."""
    found = db.execute("SELECT checksum, text FROM summaries WHERE job = ?", [job]).fetchone()
    return found[1] if found and _is_intact(*found) else None


def write_summary(db: sqlite3.Connection, job: str, text: str) -> None:
    db.execute("REPLACE INTO summaries VALUES (?, ?, ?)", [job, _checksum(text), text])


def copy_archive(source: sqlite3.Connection, db: sqlite3.Connection) -> None:
    for table, columns in (
        ("originals", "handle, kind, characters, checksum, text"),
        ("summaries", "job, checksum, text"),
    ):
        rows = source.execute(f"SELECT {columns} FROM {table} ORDER BY rowid")
        db.executemany(f"INSERT OR IGNORE INTO {table} ({columns}) VALUES (?{', ?' * columns.count(',')})", rows)


def _has_original(db: sqlite3.Connection, handle: str) -> bool:
    return db.execute("SELECT kind FROM originals WHERE handle = ?", [handle]).fetchone() is not None


def _encoded(value: object) -> tuple[int, bytes]:
    body = msgspec.json.encode(value)
    return _checksum(body), body


def _decoded(row: tuple[int, bytes] | None, kind: type[T]) -> T:
    if row is None or not _is_intact(*row):
        raise Damaged("its record")
    try:
        return msgspec.json.decode(row[1], type=kind)
    except msgspec.DecodeError:
        raise Damaged("its record") from None


def _checksum(content: str | bytes, name: str = "") -> int:
    """SQLite notices damage to its own structures, but none to a value."""
    return zlib.crc32(content.encode() if isinstance(content, str) else content, zlib.crc32(name.encode()))


def _is_intact(checksum: object, content: object, name: str = "") -> bool:
    return isinstance(content, str | bytes) and _checksum(content, name) == checksum
