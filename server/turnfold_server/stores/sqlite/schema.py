"""The tables of a conversation's database. Search adds an index, which it can always make again."""

import sqlite3
from contextlib import closing
from pathlib import Path

from turnfold_server.stores.encoding import FORMAT_VERSION, Damaged
from turnfold_server.stores.sqlite.disk import append
from turnfold_server.stores.sqlite.failures import NewerStore

_PAGE_BYTES = 8192  # Writing an archive takes half as long as with the default, which is half of this.
_SCHEMA = f"""
PRAGMA page_size = {_PAGE_BYTES};
PRAGMA synchronous = OFF;
PRAGMA journal_mode = OFF;
BEGIN;
CREATE TABLE conversation (key TEXT NOT NULL);
CREATE TABLE record (version TEXT NOT NULL, checksum INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE plans (id TEXT PRIMARY KEY, checksum INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE originals (
    id INTEGER PRIMARY KEY, handle TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
    characters INTEGER NOT NULL, checksum INTEGER NOT NULL, text TEXT NOT NULL
);
CREATE TABLE summaries (job TEXT PRIMARY KEY, checksum INTEGER NOT NULL, text TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def create_database(path: Path, key: str) -> None:
    """At a path that nobody else knows yet, so it needs no journal, and one sync at the end."""
    path.touch(mode=0o600)  # SQLite gives its log the mode of this file
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(_SCHEMA)
        db.execute("INSERT INTO conversation VALUES (?)", [key])
        db.execute("PRAGMA journal_mode = WAL")
    append(path, b"")


def check_version(db: sqlite3.Connection, folder: Path) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise NewerStore(folder, version, FORMAT_VERSION)
    if version < 1:
        raise Damaged("its database")


def upgrade(db: sqlite3.Connection) -> None:
    """Each version so far only adds optional fields, so the number is all that has to change before a write."""
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
