"""The `Store` in one namespace of a database."""

import uuid
from collections.abc import Iterator
from typing import Any, Final

from psycopg import Rollback

from turnfold_server.service.activity import Activity
from turnfold_server.stores.encoding import Damaged, cited_handles
from turnfold_server.stores.postgres import inventory, tables
from turnfold_server.stores.postgres.address import read_address
from turnfold_server.stores.postgres.collection import RowCollection
from turnfold_server.stores.postgres.database import Connection, Database
from turnfold_server.stores.postgres.files import NoFiles
from turnfold_server.stores.postgres.records import PostgresRecords
from turnfold_server.stores.postgres.schema import MIGRATIONS
from turnfold_server.stores.postgres.tables import NAMED, Name
from turnfold_server.stores.store import Contents, Finding, Stored, id_of, read_activity


class PostgresStore:
    kind: Final = "database"

    def __init__(self, url: str, namespace: str, timeout_seconds: float) -> None:
        address = read_address(url)
        self.location = f"{address.shown} (namespace {namespace})"
        self._database, self._namespace = Database(address, self.location, timeout_seconds), namespace
        self.records, self.files = PostgresRecords(self._database, namespace), NoFiles()

    def survey(self) -> list[Stored]:
        return inventory.survey(self._database, self._namespace)

    def activities(self) -> list[Activity]:
        return inventory.activities(self._database, self._namespace)

    def disk_use(self) -> tuple[int, int]:
        found = self.survey()
        return len(found), sum(each.bytes for each in found)

    def find(self, key_or_id: str) -> Stored | None:
        names = [id_of(key_or_id), *([key_or_id] if key_or_id.isalnum() else [])]
        found = inventory.named(self._database, self._namespace, names)
        return next(filter(None, map(found.get, names)), None)

    def collection(self, *, quick: bool = False) -> RowCollection:
        return RowCollection(self._database, self._namespace, self.survey())

    def claim_sweep(self, seconds: float) -> bool:
        name, holder = Name(self._namespace, ""), uuid.uuid4().hex
        return self._database.run(lambda db: tables.claim(db, name, "sweep", holder, seconds))

    def check_setup(self) -> Iterator[Finding]:
        def try_writing(db: Connection) -> tuple[Any, ...]:
            with db.transaction(force_rollback=True):
                tables.lock(db, Name(self._namespace, uuid.uuid4().hex), "")
            [row] = db.execute("SELECT current_setting('server_version'), current_setting('fsync')")
            return row

        version, fsync = self._database.run(try_writing)
        yield Finding("ok", f"{self.location} is writable; PostgreSQL {version}, schema version {len(MIGRATIONS)}")
        if fsync != "on":
            yield Finding("warning", "The database runs with fsync off, so a power cut can lose or damage anything.")

    def check(self, stored: Stored) -> None:
        def check(db: Connection) -> None:
            contents = self._read(db, stored)
            held = {each.handle for each in contents.originals} if contents else set()
            if contents and contents.record and not cited_handles(contents.record) <= held:
                raise Damaged("its archive")

        self._database.run(check)

    def read(self, stored: Stored) -> Contents | None:
        return self._database.run(lambda db: self._read(db, stored))

    def write(self, contents: Contents, *, replace: bool) -> bool:
        """The files are left out. The archive holds each attachment too, and all that left the view."""
        name, version = Name(self._namespace, id_of(contents.session_key)), uuid.uuid4().hex

        def write(db: Connection) -> bool:
            with db.transaction():
                made = db.execute(
                    "INSERT INTO turnfold_conversations (namespace, name, key, last_used) VALUES (%s, %s, %b, %s) "
                    "ON CONFLICT DO NOTHING",
                    [*name, contents.session_key.encode(), contents.last_used],
                )
                held = tables.lock(db, name, contents.session_key)
                if not replace and (held.version or tables.has_originals(db, held)):
                    raise Rollback  # A conversation that is skipped has not been used.
                tables.write_originals(db, held, contents.originals)
                tables.write_summaries(db, held, contents.summaries)
                tables.write_activities(db, {held.id: contents.activity})
                if contents.record:
                    tables.write_record(db, held, contents.record, version)
                if made.rowcount:
                    query = "UPDATE turnfold_conversations SET last_used = %s WHERE id = %s"
                    db.execute(query, [contents.last_used, held.id])
                return True
            return False

        return self._database.run(write)

    def close(self) -> None:
        self._database.close()

    def _read(self, db: Connection, stored: Stored) -> Contents | None:
        name = Name(self._namespace, stored.id)
        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            query = f"SELECT key, activity_checksum, activity FROM turnfold_conversations WHERE {NAMED}"
            row = db.execute(query, name.params()).fetchone()
            if row is None:
                return None
            if id_of(key := row[0].decode(errors="replace")) != stored.id:
                raise Damaged("its key")
            record, version = tables.read_record(db, name)
            return Contents(
                session_key=key,
                last_used=stored.last_used,
                record=record if version else None,
                originals=tables.read_archive(db, name),
                summaries=tables.read_summaries(db, name),
                activity=read_activity(*row[1:]),
            )
