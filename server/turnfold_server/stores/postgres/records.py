"""Records, the archive and summaries in PostgreSQL."""

import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from psycopg import errors

from turnfold_engine.base.originals import Original
from turnfold_protocol.session import ListedSession
from turnfold_server.service.activity import Activity
from turnfold_server.service.storage import UNSAVED, Change, Conflict, Saved
from turnfold_server.stores.postgres import inventory, tables
from turnfold_server.stores.postgres.database import Connection, Database
from turnfold_server.stores.postgres.index import Copies
from turnfold_server.stores.postgres.schema import read_version
from turnfold_server.stores.postgres.tables import MARK_USED, NAMED, OWNED, Name
from turnfold_server.stores.search import search
from turnfold_server.stores.store import id_of

T = TypeVar("T")

_CANNOT_WRITE = (errors.ReadOnlySqlTransaction, errors.DiskFull, errors.InsufficientPrivilege)


class PostgresRecords:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database, self._namespace = database, namespace
        self._holder = uuid.uuid4().hex
        self._copies = Copies()

    def load(self, key: str, known: Saved = UNSAVED) -> Saved:
        """One query, which also marks the conversation as used."""

        def read(db: Connection) -> Saved:
            try:
                return tables.read_record(db, self._name(key), known, is_use=True)
            except _CANNOT_WRITE:
                return tables.read_record(db, self._name(key), known)

        return self._database.run(read)

    def commit(self, key: str, change: Change) -> str | None:
        name, record, version = self._name(key), change.record, uuid.uuid4().hex
        parent = self._name(change.inherit) if change.inherit and change.inherit != key else None

        def write(db: Connection) -> str | None:
            is_alone = not (change.originals or parent)
            if record and is_alone and tables.write_record_alone(db, name, record, change.expected, version):
                return version
            with db.transaction():
                held = tables.lock(db, name, key)
                if held.version == version:  # It committed on a connection that was lost before it could say so.
                    return version
                # A change that leaves the record alone still counts on the originals that were stored with it.
                if held.version != change.expected and (record or held.version is None):
                    raise Conflict
                if parent and tables.copy_archive(db, parent, held) is None and change.inherit_version is not None:
                    raise Conflict
                tables.write_originals(db, held, change.originals)
                if record:
                    tables.write_record(db, held, record, version)
            return version if record else change.expected

        return self._database.run(write)

    def originals(self, key: str, handles: Collection[str]) -> dict[str, Original]:
        return self._use(key, lambda db, name: tables.read_originals(db, name, handles)) if handles else {}

    def search(self, key: str, terms: Sequence[str], limit: int) -> list[Original]:
        return self._use(key, lambda db, name: search(self._copies.index(db, name), terms, limit))

    def summary(self, key: str, job: str) -> str | None:
        return self._database.run(lambda db: tables.read_summaries(db, self._name(key), job)).get(job)

    def save_summary(self, key: str, job: str, text: str) -> None:
        def write(db: Connection) -> None:
            with db.transaction():
                tables.write_summaries(db, tables.lock(db, self._name(key), key), {job: text})

        self._database.run(write)

    def claim_summary(self, key: str, job: str, seconds: float) -> bool:
        return self._database.run(lambda db: tables.claim(db, self._name(key), job, self._holder, seconds))

    def release_summary(self, key: str, job: str) -> None:
        """It also clears the claims that killed servers left."""
        own = f"{NAMED} AND job = %(job)s AND holder = %(holder)s"
        query = f"DELETE FROM turnfold_claims WHERE ({own}) OR expires < now()"
        self._database.run(lambda db: db.execute(query, self._name(key).params(job=job, holder=self._holder)))

    def archive_size(self, key: str) -> tuple[int, int]:
        items = f"{OWNED} AND kind NOT IN ('range', 'sources')"
        query = f"SELECT count(*), sum(characters) FROM turnfold_originals WHERE {items}"
        [(count, characters)] = self._database.run(lambda db: db.execute(query, self._name(key).params()).fetchall())
        return count, characters or 0

    def keys(self, prefix: str = "", after: str = "", limit: int | None = None) -> list[str]:
        return self._database.run(lambda db: tables.read_keys(db, self._namespace, prefix, after, limit))

    def describe(self, keys: Sequence[str]) -> list[ListedSession]:
        names = {id_of(key): key for key in keys}
        found = inventory.named(self._database, self._namespace, list(names))
        return [found[name].listed(key) for name, key in names.items() if name in found]

    def add_activity(self, activities: Mapping[str, Activity]) -> None:
        def add(db: Connection) -> None:
            with db.transaction():
                tables.add_activity(db, self._namespace, {id_of(key): each for key, each in activities.items()})

        self._database.run(add)

    def delete(self, key: str) -> bool:
        def remove(db: Connection) -> bool:
            read_version(db)
            query = f"DELETE FROM turnfold_conversations WHERE {NAMED}"
            return db.execute(query, self._name(key).params()).rowcount == 1

        self._copies.forget(self._name(key))
        return self._database.run(remove)

    def close(self) -> None:
        self._database.close()

    def _name(self, key: str) -> Name:
        return Name(self._namespace, id_of(key))

    def _use(self, key: str, read: Callable[[Connection, Name], T]) -> T:
        def marked(db: Connection) -> T:
            with suppress(*_CANNOT_WRITE):
                db.execute(MARK_USED, self._name(key).params())
            return read(db, self._name(key))

        return self._database.run(marked)
