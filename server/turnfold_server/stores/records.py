"""Records, the archive and summaries in SQLite."""

import sqlite3
import time
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from turnfold_engine.archive import Original
from turnfold_engine.plans.plan import Plan
from turnfold_engine.record import Record
from turnfold_server.service.storage import UNSAVED, Change, Conflict, Saved
from turnfold_server.stores.database import Database
from turnfold_server.stores.layout import store_failure, stored_name
from turnfold_server.stores.search import drop_index, find, update_index

_TABLES = ("records", "plans", "originals", "summaries")


class _Row(msgspec.Struct):
    """Plans are large and seldom change, so they have rows of their own."""

    plan_ids: list[str]
    rest: Record


class SqliteRecords:
    def __init__(self, state_dir: Path) -> None:
        self._database = Database(state_dir)

    def load(self, key: str, known: Saved = UNSAVED) -> Saved:
        name = stored_name(key)
        with self._database.reading() as db:
            found = db and db.execute("SELECT version, body FROM records WHERE conversation = ?", [name]).fetchone()
            if not db or not found:
                return known if known.version is None else UNSAVED
            if found[0] == known.version:
                return known
            bodies = dict(db.execute("SELECT id, body FROM plans WHERE conversation = ?", [name]))
        try:
            row = msgspec.json.decode(found[1], type=_Row)
            plans = tuple(msgspec.json.decode(bodies[plan_id], type=Plan) for plan_id in row.plan_ids)
        except (msgspec.DecodeError, KeyError):
            remedy = "Use a new `sessionKey`; this one's handles can still be recalled."
            raise store_failure(self._database.state_dir, "this conversation's record is damaged", remedy) from None
        return Saved(replace(row.rest, plans=plans), found[0])

    def commit(self, key: str, change: Change) -> str | None:
        name = stored_name(key)
        with self._database.writing(durable=bool(change.originals or change.inherit)) as db:
            version = _swap(db, name, change.record, change.expected) if change.record else change.expected
            if change.inherit:
                _inherit(db, name, stored_name(change.inherit))
            db.executemany(
                "INSERT OR IGNORE INTO originals (conversation, handle, kind, characters, text) VALUES (?, ?, ?, ?, ?)",
                ((name, each.handle, each.kind, len(each.text), each.text) for each in change.originals),
            )
        return version

    def originals(self, key: str, handles: Collection[str]) -> dict[str, Original]:
        query, name = "SELECT handle, kind, text FROM originals WHERE conversation = ? AND handle = ?", stored_name(key)
        with self._database.reading() as db:
            return {row[0]: Original(*row) for handle in handles if db for row in db.execute(query, [name, handle])}

    def search(self, key: str, terms: Sequence[str], limit: int) -> list[Original]:
        if not self.archive_size(key)[0]:
            return []
        with self._database.writing(durable=False) as db:
            update_index(db, stored_name(key))
            return find(db, stored_name(key), terms, limit)

    def summary(self, key: str, job: str) -> str | None:
        query = "SELECT text FROM summaries WHERE conversation = ? AND job = ?"
        with self._database.reading() as db:
            found = db and db.execute(query, [stored_name(key), job]).fetchone()
        return found[0] if found else None

    def save_summary(self, key: str, job: str, text: str) -> None:
        with self._database.writing(durable=False) as db:
            db.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?)", [stored_name(key), job, text])

    def archive_size(self, key: str) -> tuple[int, int]:
        query = "SELECT count(*), total(characters) FROM originals WHERE conversation = ? AND kind != 'range'"
        with self._database.reading() as db:
            items, characters = db.execute(query, [stored_name(key)]).fetchone() if db else (0, 0)
        return items, int(characters)

    def delete(self, key: str) -> bool:
        with self._database.writing(durable=True) as db:
            drop_index(db, stored_name(key))
            rows = [
                db.execute(f"DELETE FROM {table} WHERE conversation = ?", [stored_name(key)]).rowcount
                for table in _TABLES
            ]
        self._database.empty_log()
        return any(rows)

    def close(self) -> None:
        self._database.close()


def _swap(db: sqlite3.Connection, name: str, record: Record, expected: str | None) -> str:
    (current,) = db.execute("SELECT version FROM records WHERE conversation = ?", [name]).fetchone() or [None]
    if current != expected:
        raise Conflict
    version, plans = uuid.uuid4().hex, {plan.id: plan for plan in record.plans}
    body = msgspec.json.encode(_Row(list(plans), replace(record, plans=())))
    db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", [name, version, body, time.time()])
    held = {plan_id for (plan_id,) in db.execute("SELECT id FROM plans WHERE conversation = ?", [name])}
    db.executemany("DELETE FROM plans WHERE conversation = ? AND id = ?", ((name, old) for old in held - plans.keys()))
    fresh = ((name, new, msgspec.json.encode(plans[new])) for new in plans.keys() - held)
    db.executemany("INSERT INTO plans VALUES (?, ?, ?)", fresh)
    return version


def _inherit(db: sqlite3.Connection, name: str, parent: str) -> None:
    """Copies, so that a fork outlives the deletion of its parent."""
    for table, columns in (("originals", "handle, kind, characters, text"), ("summaries", "job, text")):
        copy = f"INSERT OR IGNORE INTO {table} (conversation, {columns}) SELECT ?, {columns} FROM {table}"
        db.execute(f"{copy} WHERE conversation = ?", [name, parent])
