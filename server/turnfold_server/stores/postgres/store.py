"""The `Store` in one namespace of a database."""

import uuid
from collections.abc import Iterator
from datetime import UTC
from typing import Any, Final

from psycopg import Rollback

from turnfold_server.stores.encoding import Damaged, cited_handles
from turnfold_server.stores.postgres import tables
from turnfold_server.stores.postgres.address import read_address
from turnfold_server.stores.postgres.collection import RowCollection
from turnfold_server.stores.postgres.database import Connection, Database
from turnfold_server.stores.postgres.files import NoFiles
from turnfold_server.stores.postgres.records import PostgresRecords
from turnfold_server.stores.postgres.schema import MIGRATIONS
from turnfold_server.stores.postgres.tables import NAMED, Name
from turnfold_server.stores.store import Contents, Finding, Stored, id_of

_PAGE = 500  # A listing is read in pages, so that no query takes longer as the store grows.

# A size is that of the values as they are stored, compressed. Taking it reads none of them.
_DESCRIBED = """
SELECT name, key, date_trunc('second', last_used), cardinality(plan_ids), blocks, stages, items, characters, media,
    coalesce(pg_column_size(record), 0) + coalesce(archive.bytes, 0)
    + (SELECT coalesce(sum(pg_column_size(body)), 0) FROM turnfold_plans WHERE conversation = c.id)
    + (SELECT coalesce(sum(pg_column_size(text)), 0) FROM turnfold_summaries WHERE conversation = c.id)
FROM turnfold_conversations c, LATERAL (
    SELECT count(*) FILTER (WHERE kind != 'range') AS items,
        coalesce(sum(characters) FILTER (WHERE kind != 'range'), 0) AS characters,
        count(*) FILTER (WHERE kind = 'media') AS media,
        sum(pg_column_size(text) + coalesce(pg_column_size(searched), 0)) AS bytes
    FROM turnfold_originals WHERE conversation = c.id
) archive
WHERE namespace = %s
"""


class PostgresStore:
    kind: Final = "database"

    def __init__(self, url: str, namespace: str, timeout_seconds: float) -> None:
        address = read_address(url)
        self.location = f"{address.shown} (namespace {namespace})"
        self._database, self._namespace = Database(address, self.location, timeout_seconds), namespace
        self.records, self.files = PostgresRecords(self._database, namespace), NoFiles()

    def survey(self) -> list[Stored]:
        found: list[Stored] = []
        while page := self._described(f"name > %s ORDER BY name LIMIT {_PAGE}", found[-1].id if found else ""):
            found += page
        return sorted(found, key=lambda stored: stored.last_used, reverse=True)

    def find(self, key_or_id: str) -> Stored | None:
        names = [id_of(key_or_id), *([key_or_id] if key_or_id.isalnum() else [])]
        return next((stored for name in names for stored in self._described("name = %s", name)), None)

    def collection(self) -> RowCollection:
        return RowCollection(self._database, self._namespace, self.survey())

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

    def _described(self, condition: str, value: str) -> list[Stored]:
        rows = self._database.run(
            lambda db: db.execute(f"{_DESCRIBED} AND {condition}", [self._namespace, value]).fetchall()
        )
        return [
            Stored(
                id=name,
                session_key=key.decode(errors="replace"),
                last_used=last_used.astimezone(UTC),
                bytes=size,
                plans=plans,
                blocks=blocks,
                archived_items=items,
                archived_characters=characters,
                attachments=media,
                stages=tuple(stages),
            )
            for name, key, last_used, plans, blocks, stages, items, characters, media, size in rows
        ]

    def _read(self, db: Connection, stored: Stored) -> Contents | None:
        name = Name(self._namespace, stored.id)
        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            row = db.execute(f"SELECT key FROM turnfold_conversations WHERE {NAMED}", name.params()).fetchone()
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
            )
