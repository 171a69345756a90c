"""Records, the archive and summaries in SQLite."""

import sqlite3
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from turnfold_engine.base.originals import Original
from turnfold_protocol.errors import TurnfoldError
from turnfold_protocol.session import ListedSession
from turnfold_server.service.activity import Activity
from turnfold_server.service.storage import UNSAVED, Change, Conflict, Saved
from turnfold_server.stores.search import search
from turnfold_server.stores.sqlite import inventory, shared_files, tables
from turnfold_server.stores.sqlite.database import Databases
from turnfold_server.stores.sqlite.failures import NewerStore, failures_named
from turnfold_server.stores.sqlite.index import TrigramIndex
from turnfold_server.stores.sqlite.keys import Keys
from turnfold_server.stores.sqlite.layout import folder_of, mark_used


class SqliteRecords:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._databases, self._keys = Databases(), Keys(state_dir)

    def load(self, key: str, known: Saved = UNSAVED) -> Saved:
        absent = known if known.version is None else UNSAVED
        return self._databases.read(self._used(key), lambda db: tables.read_record(db, known), absent)

    def commit(self, key: str, change: Change) -> str | None:
        def apply(db: sqlite3.Connection) -> str | None:
            current = tables.read_version(db)
            # A change that leaves the record alone still counts on the originals that were stored with it.
            if current != change.expected and (change.record or current is None):
                raise Conflict
            if change.inherit not in (None, key):
                self._inherit(db, key, change)
            tables.write_originals(db, change.originals)
            return tables.write_record(db, change.record) if change.record else change.expected

        durable, size = bool(change.originals or change.inherit), sum(len(each.text) for each in change.originals)
        return self._databases.write(self._used(key), key, apply, durable=durable, size=size)

    def originals(self, key: str, handles: Collection[str]) -> dict[str, Original]:
        return self._databases.read(self._used(key), lambda db: tables.read_originals(db, handles), {})

    def search(self, key: str, terms: Sequence[str], limit: int) -> list[Original]:
        return self._databases.update(self._used(key), lambda db: search(TrigramIndex(db), terms, limit), [])

    def summary(self, key: str, job: str) -> str | None:
        return self._databases.read(self._used(key), lambda db: tables.read_summary(db, job), None)

    def save_summary(self, key: str, job: str, text: str) -> None:
        self._databases.write(self._used(key), key, lambda db: tables.write_summary(db, job, text), durable=False)

    def archive_size(self, key: str) -> tuple[int, int]:
        return self._databases.read(self._used(key), tables.read_archive_size, (0, 0))

    def keys(self, prefix: str = "", after: str = "", limit: int | None = None) -> list[str]:
        return [key for key in self._keys.starting_with(prefix) if key > after][:limit]

    def describe(self, keys: Sequence[str]) -> list[ListedSession]:
        with failures_named(self._state_dir):
            found = ((key, inventory.describe(folder_of(self._state_dir, key))) for key in keys)
            return [stored.listed(key) for key, stored in found if stored and not stored.is_leftover]

    def add_activity(self, activities: Mapping[str, Activity]) -> None:
        def add(activity: Activity, db: sqlite3.Connection) -> None:
            tables.write_activity(db, tables.read_activity(db).plus(activity))

        for key, activity in activities.items():
            with suppress(TurnfoldError):  # One that is damaged must not cost the others theirs.
                self._databases.amend(folder_of(self._state_dir, key), partial(add, activity), None)

    def delete(self, key: str) -> bool:
        return delete_record(self._databases, folder_of(self._state_dir, key))

    def close(self) -> None:
        self._databases.close()

    def _used(self, key: str) -> Path:
        mark_used(folder := folder_of(self._state_dir, key))
        return folder

    def _inherit(self, db: sqlite3.Connection, key: str, change: Change) -> None:
        """Copies the parent's archive, so that a fork outlives its parent."""
        assert change.inherit is not None
        parent = self._used(change.inherit)
        # A deletion removes the record, then looks for forks. This does the reverse, so one always sees the other.
        shared_files.share_with_fork(folder_of(self._state_dir, key), parent)
        found = self._databases.read(parent, lambda source: _copy(source, db), None)
        if found is None and change.inherit_version is not None:
            raise Conflict


def delete_record(databases: Databases, folder: Path) -> bool:
    """A damaged record can be deleted. A newer Turnfold's cannot, since it may keep more than this one knows of."""
    try:
        databases.read(folder, tables.read_version, None)
    except NewerStore:
        raise
    except TurnfoldError:
        pass
    with failures_named(folder):
        manifest = shared_files.read_manifest_or_empty(folder)
        deleted = databases.delete(folder)
        shared_files.clear_unshared(folder, manifest)
    return deleted


def _copy(source: sqlite3.Connection, db: sqlite3.Connection) -> str | None:
    tables.copy_archive(source, db)
    return tables.read_version(source)
