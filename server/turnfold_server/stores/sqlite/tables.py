"""What is read from and written to one conversation's tables, within a transaction."""

import sqlite3
import uuid
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from turnfold_engine.base.originals import Original, members
from turnfold_engine.base.plan import Plan
from turnfold_engine.base.record import Record
from turnfold_server.service.activity import NO_ACTIVITY, Activity
from turnfold_server.service.storage import UNSAVED, Saved
from turnfold_server.stores import store
from turnfold_server.stores.encoding import Damaged, RecordRow, checksum, decoded, encoded, is_intact
from turnfold_server.stores.sqlite.schema import upgrade


def read_key(db: sqlite3.Connection) -> str:
    (key,) = db.execute("SELECT key FROM conversation").fetchone() or [None]
    if not isinstance(key, str):
        raise Damaged("its key")
    return key


def read_activity(db: sqlite3.Connection) -> Activity:
    _, *row = db.execute("SELECT * FROM conversation").fetchone() or [None]  # Before version 3 it has only the key.
    return store.read_activity(*row) if row else NO_ACTIVITY


def write_activity(db: sqlite3.Connection, activity: Activity) -> None:
    upgrade(db)
    db.execute("UPDATE conversation SET checksum = ?, activity = ?", encoded(activity))


def read_version(db: sqlite3.Connection) -> str | None:
    found = db.execute("SELECT version FROM record").fetchone()
    return found[0] if found else None


def read_record(db: sqlite3.Connection, known: Saved = UNSAVED) -> Saved:
    if (version := read_version(db)) == known.version:
        return known
    if version is None:
        return UNSAVED
    row = decoded(db.execute("SELECT checksum, body FROM record").fetchone(), RecordRow)
    query = "SELECT checksum, body FROM plans WHERE id = ?"
    plans = tuple(decoded(db.execute(query, [plan_id]).fetchone(), Plan) for plan_id in row.plan_ids)
    return Saved(replace(row.rest, plans=plans), version)


def write_record(db: sqlite3.Connection, record: Record) -> str:
    upgrade(db)
    version, plans = uuid.uuid4().hex, {plan.id: plan for plan in record.plans}
    row = encoded(RecordRow.of(record))
    db.execute("REPLACE INTO record (rowid, version, checksum, body) VALUES (1, ?, ?, ?)", [version, *row])
    held = {plan_id for (plan_id,) in db.execute("SELECT id FROM plans")}
    db.executemany("DELETE FROM plans WHERE id = ?", ([old] for old in held - plans.keys()))
    db.executemany("INSERT INTO plans VALUES (?, ?, ?)", ((new, *encoded(plans[new])) for new in plans.keys() - held))
    return version


def read_handles(db: sqlite3.Connection) -> list[str]:
    return [handle for (handle,) in db.execute("SELECT handle FROM originals ORDER BY id")]


def read_originals(db: sqlite3.Connection, handles: Collection[str]) -> dict[str, Original]:
    found = {}
    for handle in handles:
        for kind, crc, text in db.execute("SELECT kind, checksum, text FROM originals WHERE handle = ?", [handle]):
            if not is_intact(crc, text, f"{handle} {kind}"):
                raise Damaged(f"the original {handle}")
            found[handle] = Original(handle, kind, text)
            if not all(_has_original(db, member.handle) for member in members(found[handle])):
                raise Damaged(f"the original {handle}")
    return found


def write_originals(db: sqlite3.Connection, originals: Iterable[Original]) -> None:
    """Texts are passed as bytes, since sqlite3 would leave a UTF-8 copy attached to each that is not ASCII."""
    rows = ((handle, kind, len(text), text.encode()) for handle, kind, text in originals)
    db.executemany(
        "INSERT OR IGNORE INTO originals (handle, kind, characters, checksum, text)"
        " VALUES (?, ?, ?, ?, CAST(? AS TEXT))",
        ((handle, kind, length, checksum(data, f"{handle} {kind}"), data) for handle, kind, length, data in rows),
    )


def read_archive_size(db: sqlite3.Connection) -> tuple[int, int]:
    items, characters = db.execute(
        "SELECT count(*), total(characters) FROM originals WHERE kind NOT IN ('range', 'sources')"
    ).fetchone()
    return items, int(characters)


def read_summary(db: sqlite3.Connection, job: str) -> str | None:
    """A damaged summary counts as missing, since it can be asked for again."""
    found = db.execute("SELECT checksum, text FROM summaries WHERE job = ?", [job]).fetchone()
    return found[1] if found and is_intact(*found) else None


def read_summaries(db: sqlite3.Connection) -> dict[str, str]:
    rows = db.execute("SELECT job, checksum, text FROM summaries")
    return {job: text for job, crc, text in rows if is_intact(crc, text)}


def write_summary(db: sqlite3.Connection, job: str, text: str) -> None:
    db.execute("REPLACE INTO summaries VALUES (?, ?, ?)", [job, checksum(text), text])


def copy_archive(source: sqlite3.Connection, db: sqlite3.Connection) -> None:
    for table, columns in (
        ("originals", "handle, kind, characters, checksum, text"),
        ("summaries", "job, checksum, text"),
    ):
        rows = source.execute(f"SELECT {columns} FROM {table} ORDER BY rowid")
        db.executemany(f"INSERT OR IGNORE INTO {table} ({columns}) VALUES (?{', ?' * columns.count(',')})", rows)


def _has_original(db: sqlite3.Connection, handle: str) -> bool:
    return db.execute("SELECT kind FROM originals WHERE handle = ?", [handle]).fetchone() is not None
