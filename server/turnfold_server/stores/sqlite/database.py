"""Connections to the conversations' SQLite files, which other servers may be using, making or deleting.

Each conversation has a file of its own. So none waits for another's write, damage stays with one, and deleting one is
removing a file: a shared file keeps stray copies of deleted rows, even under `secure_delete`.
"""

import errno
import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.stores.encoding import Damaged
from turnfold_server.stores.sqlite import disk
from turnfold_server.stores.sqlite.disk import remove, scratch_folder, set_aside, size_of, sync_folder, write_in
from turnfold_server.stores.sqlite.failures import failures_named, primary_code
from turnfold_server.stores.sqlite.layout import RECORD, database_path, entries
from turnfold_server.stores.sqlite.schema import check_version, create_database

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], T]

_HEADER_BYTES = 100
_MOST_IDLE = 32  # each holds three descriptors, and macOS allows 256
_KEPT_STATEMENTS = 4  # enough for a step; each keeps a copy of its last arguments, which may be a whole plan
_MOST_LOG_BYTES = 8 * 2**20
_CHECKPOINT_WAIT_SECONDS = 1
_SETTINGS = """
PRAGMA cache_size = -512; PRAGMA journal_size_limit = 1048576; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 0
"""
_CANNOT_WRITE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)


class _Open(NamedTuple):
    folder: Path
    inode: int
    connection: sqlite3.Connection


class _Absent(Exception):
    """There is no database, or no longer the one that was opened."""


class Databases:
    """Work runs in one transaction, and again if the file is deleted meanwhile. Only a write makes a file."""

    def __init__(self) -> None:
        self._idle: list[_Open] = []  # the last used last
        self._lock = threading.Lock()

    def read(self, folder: Path, work: Work[T], absent: T) -> T:
        """Never waits for a write."""
        with failures_named(folder):
            try:
                return self._run(folder, "BEGIN", work)
            except _Absent:
                return absent
            except sqlite3.OperationalError as error:
                # Even to read, SQLite makes files beside the database. With no log, the database alone will do.
                path = database_path(folder)
                if primary_code(error) not in _CANNOT_WRITE or size_of(Path(f"{path}-wal")):
                    raise
                return _read_alone(folder, work)

    def write(self, folder: Path, key: str, work: Work[T], *, durable: bool, size: int = 0) -> T:
        """A write that is not durable survives a killed process, though perhaps not a power cut. `size` is a hint."""
        with failures_named(folder):
            while True:
                try:
                    return self._run(folder, "BEGIN IMMEDIATE", work, "FULL" if durable else "NORMAL")
                except _Absent:
                    write_in(folder, lambda: _create(folder, key, size))

    def amend(self, folder: Path, work: Work[T], absent: T) -> T:
        """A write that is not durable, and makes no file."""
        with failures_named(folder):
            try:
                return self._run(folder, "BEGIN IMMEDIATE", work, "NORMAL")
            except _Absent:
                return absent

    def update(self, folder: Path, work: Work[T], absent: T) -> T:
        """For work whose writes are only a cache. Where the file cannot take them, they go to a copy in memory."""

        def on_copy(db: sqlite3.Connection) -> T:
            with closing(sqlite3.connect(":memory:")) as copy:
                db.backup(copy)
                return work(copy)

        with failures_named(folder):
            try:
                return self._run(folder, "BEGIN IMMEDIATE", work, "NORMAL")
            except _Absent:
                return absent
            except sqlite3.OperationalError as error:
                if primary_code(error) not in _CANNOT_WRITE:
                    raise
        return self.read(folder, on_copy, absent)

    def delete(self, folder: Path) -> bool:
        """One rename takes the database and its log away together."""
        self.close(folder)
        with failures_named(folder):
            try:
                trash = set_aside(folder / RECORD)
            except FileNotFoundError:
                return False
            sync_folder(folder)
            for path in entries(trash):
                _empty(path)
            remove(trash)
        return True

    def close(self, folder: Path | None = None) -> None:
        with self._lock:
            ended = [each for each in self._idle if folder in (None, each.folder)]
            self._idle = [each for each in self._idle if each not in ended]
        for each in ended:
            each.connection.close()

    def _run(self, folder: Path, begin: str, work: Work[T], synchronous: str | None = None) -> T:
        inode = _inode(folder)
        db = self._take(folder, inode)
        if inode is None:
            raise _Absent
        try:
            if db is None:
                path = database_path(folder)
                db = sqlite3.connect(
                    path,
                    timeout=disk.BUSY_SECONDS,
                    isolation_level=None,
                    check_same_thread=False,
                    cached_statements=_KEPT_STATEMENTS,
                )
                db.executescript(_SETTINGS)
            if synchronous:
                db.execute(f"PRAGMA synchronous = {synchronous}")
            with db:
                db.execute(begin)
                check_version(db, folder)
                if synchronous and _inode(folder) != inode:  # the log that it has opened may be the next database's
                    raise _Absent
                result = work(db)
            if synchronous:
                _checkpoint_if_due(db, database_path(folder))
            if synchronous == "FULL":  # The archive's pages are seldom read again, and many connections stay open.
                db.execute("PRAGMA shrink_memory")
            if _inode(folder) != inode:
                raise _Absent
        except BaseException as error:
            if db:
                db.close()
            if isinstance(error, Exception) and _inode(folder) != inode:
                raise _Absent from None
            raise
        self._give_back(_Open(folder, inode, db))
        return result

    def _take(self, folder: Path, inode: int | None) -> sqlite3.Connection | None:
        with self._lock:
            for each in [each for each in reversed(self._idle) if each.folder == folder]:
                self._idle.remove(each)
                if each.inode == inode:
                    return each.connection
                each.connection.close()
        return None

    def _give_back(self, used: _Open) -> None:
        with self._lock:
            self._idle.append(used)
            oldest = self._idle.pop(0) if len(self._idle) > _MOST_IDLE else None
        if oldest:
            oldest.connection.close()


def peek(folder: Path, work: Work[T], absent: T) -> T:
    """A read for listings, twice as quick where no server has the database open, since it then makes no log.

    A server that writes meanwhile may leave a count out of date, or fail a checksum. After a failure it reads properly.
    """
    if not os.access(f"{database_path(folder)}-wal", os.F_OK):
        with suppress(sqlite3.Error, Damaged, UnicodeError, TurnfoldError):
            return _read_alone(folder, work)
    with closing(Databases()) as databases:
        return databases.read(folder, work, absent)


def _read_alone(folder: Path, work: Work[T]) -> T:
    """From the database's own file, with no lock and no log."""
    with closing(sqlite3.connect(f"{database_path(folder).as_uri()}?immutable=1&mode=ro", uri=True)) as db:
        check_version(db, folder)
        return work(db)


def _checkpoint_if_due(db: sqlite3.Connection, path: Path) -> None:
    """Moves a long log into the database, while a second connection holds the write lock.

    Before 3.51.3, SQLite can lose commits if one connection restarts the log just as another begins a checkpoint (its
    "WAL-reset bug"). Only a writer restarts the log, and automatic checkpoints do not keep writers out, so they are
    off. The one at the last close has an exclusive lock.
    """
    with suppress(OSError, sqlite3.OperationalError):  # The write is committed, and the next one tries again.
        if os.path.getsize(f"{path}-wal") > _MOST_LOG_BYTES:  # noqa: PTH202  # pathlib is slow for every step
            uri = f"{path.as_uri()}?mode=rw"
            with closing(sqlite3.connect(uri, timeout=_CHECKPOINT_WAIT_SECONDS, uri=True)) as guard:
                guard.execute("BEGIN IMMEDIATE")
                db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def _inode(folder: Path) -> int | None:
    try:
        return database_path(folder).stat().st_ino
    except FileNotFoundError:
        return None


def _create(folder: Path, key: str, size: int) -> None:
    """It appears whole, by a rename. Of servers that start together, one wins."""
    path = database_path(folder)
    with scratch_folder(folder) as draft:
        try:
            create_database(draft / path.name, key, size)
            sync_folder(draft)
            draft.rename(path.parent)
        except (OSError, sqlite3.Error) as error:
            if path.exists() or not draft.exists():  # another server was first, or a deletion took the draft
                return
            if path.parent.is_dir() and not path.exists():
                raise Damaged("its database") from None
            if not isinstance(error, OSError) or error.errno != errno.ENOTEMPTY:  # that one has been deleted already
                raise
    sync_folder(folder)


def _empty(path: Path) -> None:
    """An idle server may have the file open, which would keep its text and its space. A backup may be a hard link."""
    with suppress(FileNotFoundError, PermissionError):
        if path.name.endswith((".sqlite3", "-wal")) and not path.is_symlink() and path.stat().st_nlink == 1:
            # SQLite deletes the log of an empty database, by a name that may by then be the next database's.
            os.truncate(path, min(size_of(path), _HEADER_BYTES) if path.suffix == ".sqlite3" else 0)
