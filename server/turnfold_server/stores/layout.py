"""What both stores share: private folders, a safe name for a key, and how a failure is told."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from turnfold_protocol.errors import ErrorCode, TurnfoldError


def stored_name(key: str) -> str:
    """A host's key is any text, so it is never itself part of a path."""
    return hashlib.sha256(key.encode()).hexdigest()[:24]


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def private_opener(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def store_failure(state_dir: Path, cause: object, remedy: str) -> TurnfoldError:
    return TurnfoldError(ErrorCode.STORE_FAILED, f"The store in {state_dir} failed: {cause}. {remedy}")


@contextmanager
def failures_named(state_dir: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        remedy = "Check that the folder is writable, undamaged and on a disk with space, or set another `stateDir`."
        raise store_failure(state_dir, error, remedy) from error
