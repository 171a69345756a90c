"""The SQLite file that several servers share: its schema, and its transactions."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from turnfold_server.stores.layout import failures_named, make_private_folder, private_opener, store_failure

SCHEMA_VERSION = 1
_BUSY_SECONDS = 30
_SCHEMA = """
CREATE TABLE records (conversation TEXT PRIMARY KEY, version TEXT NOT NULL, body BLOB NOT NULL, saved_at REAL NOT NULL);
CREATE TABLE plans (conversation TEXT NOT NULL, id TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (conversation, id));
CREATE TABLE originals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL, handle TEXT NOT NULL, kind TEXT NOT NULL, characters INTEGER NOT NULL,
    text TEXT NOT NULL, UNIQUE (conversation, handle)
);
CREATE TABLE summaries (conversation TEXT NOT NULL, job TEXT NOT NULL, text TEXT NOT NULL, UNIQUE (conversation, job))
"""


class Database:
    """Nothing is created until the first write. Reads have their own connection, so they never wait for one."""

    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self._path = state_dir / "turnfold.sqlite3"
        self._reader: sqlite3.Connection | None = None
        self._writer: sqlite3.Connection | None = None
        self._read_lock, self._write_lock = threading.Lock(), threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """One consistent state, or None while there is no database."""
        with self._read_lock, failures_named(self.state_dir):
            if self._reader is None and self._path.exists():
                self._reader = self._connect()
            if self._reader is None:
                yield None
                return
            with self._reader:
                self._reader.execute("BEGIN")
                yield self._reader if self._has_schema(self._reader) else None

    @contextmanager
    def writing(self, *, durable: bool) -> Iterator[sqlite3.Connection]:
        """A write that is not durable survives a killed process, though perhaps not a power cut."""
        with self._write_lock, failures_named(self.state_dir):
            writer = self._writer = self._writer or self._create()
            writer.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with writer:
                writer.execute("BEGIN IMMEDIATE")
                if not self._has_schema(writer):
                    for statement in _SCHEMA.split(";"):
                        writer.execute(statement)
                    writer.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
                yield writer

    def empty_log(self) -> None:
        """Deleted text would otherwise linger in the write-ahead log."""
        with self._write_lock, failures_named(self.state_dir):
            if self._writer:
                self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            for connection in filter(None, (self._reader, self._writer)):
                connection.close()
            self._reader = self._writer = None

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    def _create(self) -> sqlite3.Connection:
        make_private_folder(self.state_dir)
        # Closing any descriptor of a file drops this process's locks on it, so one that exists is not opened here.
        with self._read_lock:
            if not self._path.exists():
                os.close(private_opener(str(self._path), os.O_CREAT | os.O_WRONLY))
        connection = self._connect()
        connection.execute("PRAGMA secure_delete = ON")
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._has_schema(connection)
                connection.execute("PRAGMA journal_mode = WAL")
                return connection
            except sqlite3.OperationalError as error:
                # When servers start together, SQLite reports this one lock as busy without waiting for it.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _has_schema(self, connection: sqlite3.Connection) -> bool:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            cause = f"it has format version {version}, and this Turnfold reads up to {SCHEMA_VERSION}"
            raise store_failure(self.state_dir, cause, "Upgrade Turnfold, or set another `stateDir`.")
        return bool(version)
