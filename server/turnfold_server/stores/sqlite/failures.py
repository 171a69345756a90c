"""Turns a failure of the store into an error that gives the folder, the cause and the remedy."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.stores.encoding import Damaged
from turnfold_server.stores.store import store_failure

_FREE_SPACE = "Free some space (`turnfold gc` can), then try again."
_ALLOW_WRITES = "Let this user read and write that folder and its files, or set another `stateDir`."
_CHECK_DISK = "Check that the disk works, is writable and has space, or set another `stateDir`."
_RESTORE = (
    "Restore that folder from a backup. Or start the conversation's record afresh: "
    "move the folder away, or remove it with `session/delete` or `turnfold gc --key`."
)

_FULL = ("the disk is full", _FREE_SPACE)
_READ_ONLY = ("it is read-only", _ALLOW_WRITES)
_FORBIDDEN = ("permission is denied", f"{_ALLOW_WRITES} On Windows, close any other program that has it open.")
_NO_SEARCH = ("search needs SQLite 3.34 or later, with FTS5", "Install Turnfold under a newer Python.")
_NO_FOLDER = ("a file is in the place of a folder", "Move that file away, or set another `stateDir`.")
_LOCKED = ("another process keeps it locked", "Try again, or end that process.")
_BY_ERRNO = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: ("the disk quota is used up", _FREE_SPACE),
    errno.EFBIG: ("a file has reached the largest size allowed", "Raise the limit, or set another `stateDir`."),
    errno.EROFS: _READ_ONLY,
    errno.EACCES: _FORBIDDEN,
    errno.EPERM: _FORBIDDEN,
    errno.ENOTDIR: _NO_FOLDER,
    errno.ETIMEDOUT: _LOCKED,
}
_BY_SQLITE_CODE = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_PERM: _FORBIDDEN,
    sqlite3.SQLITE_CANTOPEN: ("its database cannot be opened", _ALLOW_WRITES),
    sqlite3.SQLITE_IOERR: ("reading or writing failed, as it does when a disk is full", _CHECK_DISK),
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_PROTOCOL: ("its file system does not lock files properly", "Set a `stateDir` on a local disk."),
}


class NewerStore(TurnfoldError):
    def __init__(self, folder: Path, version: int, known: int) -> None:
        cause = f"a newer Turnfold wrote it, in format version {version}, and this one reads up to {known}"
        failure = store_failure(folder, cause, "Upgrade Turnfold, or set another `stateDir`.")
        super().__init__(failure.code, failure.message)


@contextmanager
def failures_named(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise store_failure(folder, *_BY_ERRNO.get(error.errno or 0, (str(error.strerror), _CHECK_DISK))) from error
    except Damaged as error:
        raise store_failure(folder, f"{error} is damaged", _RESTORE) from None
    except sqlite3.ProgrammingError:
        raise  # a bug, and no reason to doubt what is stored
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if str(error).startswith(("no such module: fts5", "no such tokenizer: trigram")):
            raise store_failure(folder, *_NO_SEARCH) from None
        # SQLite's own words can quote the text that it failed to read.
        known = _BY_SQLITE_CODE.get(primary_code(error))
        raise store_failure(folder, *known or ("its database is damaged", _RESTORE)) from None


def primary_code(error: Exception) -> int:
    """An error that Python's module raises itself has no code."""
    code: int = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
    return code & 0xFF
