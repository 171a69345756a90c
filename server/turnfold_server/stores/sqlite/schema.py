"""The tables of a conversation's database. Search adds an index, which it can always make again."""

import sqlite3
from contextlib import closing
from pathlib import Path

from turnfold_server.stores.encoding import FORMAT_VERSION, Damaged
from turnfold_server.stores.sqlite.disk import append
from turnfold_server.stores.sqlite.failures import NewerStore

# Each table and index takes a page, so small pages suit a conversation that may stay short. Large ones are written in
# half the time, which shows only when a long history is archived at once.
_SMALL_PAGE_BYTES, _LARGE_PAGE_BYTES = 1024, 8192
_LARGE_WRITE_BYTES = 500_000
_SCHEMA = f"""
PRAGMA synchronous = OFF;
PRAGMA journal_mode = OFF;
BEGIN;
CREATE TABLE conversation (key TEXT NOT NULL, checksum INTEGER, activity BLOB);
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


def create_database(path: Path, key: str, first_bytes: int = 0) -> None:
    """At a path that nobody else knows yet, so it needs no journal, and one sync at the end."""
    path.touch(mode=0o600)  # SQLite gives its log the mode of this file
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        page_bytes = _LARGE_PAGE_BYTES if first_bytes >= _LARGE_WRITE_BYTES else _SMALL_PAGE_BYTES
        db.executescript(f"PRAGMA page_size = {page_bytes}; {_SCHEMA}")
        db.execute("INSERT INTO conversation (key) VALUES (?)", [key])
        db.execute("PRAGMA journal_mode = WAL")
    append(path, b"")


def check_version(db: sqlite3.Connection, folder: Path) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise NewerStore(folder, version, FORMAT_VERSION)
    if version < 1:
        raise Damaged("its database")


def upgrade(db: sqlite3.Connection) -> None:
    """Within a write of anything that an earlier version lacks. Reads take the old tables as they are."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version < 3:
        db.execute("ALTER TABLE conversation ADD checksum INTEGER")
        db.execute("ALTER TABLE conversation ADD activity BLOB")
    if version < FORMAT_VERSION:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
