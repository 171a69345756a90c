"""Files that are private to the user, and that a crash leaves whole or absent."""

import errno
import os
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from turnfold_server.stores.sqlite.layout import PART, entries

if sys.platform != "win32":
    import fcntl

BUSY_SECONDS = 30
_MOST_TRIES = 10
_POLL_SECONDS = 0.005


def _make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_private_folder(folder.parent)
        with suppress(FileExistsError):  # if it is no folder, the next step says so
            folder.mkdir(mode=0o700)
        sync_folder(folder.parent)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`, so that renaming it or its files into place is atomic."""
    folder = Path(tempfile.mkdtemp(suffix=PART, dir=parent))
    try:
        yield folder
    finally:
        remove(folder)


def append(path: Path, content: bytes) -> None:
    """Appends durably, and creates the file if needed. A failed write is undone."""
    with open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        start, written = file.tell(), 0
        try:
            while written < len(content):
                written += file.write(memoryview(content)[written:])
            os.fsync(file.fileno())
        except OSError:
            if os.fstat(file.fileno()).st_size == start + written:  # or another server has written since
                file.truncate(start)
            raise


def write_whole(path: Path, content: bytes) -> None:
    with scratch_folder(path.parent) as scratch:
        append(scratch / path.name, content)
        (scratch / path.name).replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Makes a new name last through a power cut. Windows cannot open a folder, and some file systems refuse."""
    if sys.platform != "win32":
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def set_aside(folder: Path) -> Path:
    """Renames a folder that is about to be deleted, so that no other process finds it half deleted."""
    return folder.rename(folder.with_name(uuid.uuid4().hex + PART))


def remove(path: Path) -> None:
    """Deletes a file or a tree, without following symbolic links."""
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            path = set_aside(path)
            for entry in entries(path):
                remove(entry)
            path.rmdir()
        else:
            path.unlink()


def write_in(folder: Path, write: Callable[[], None]) -> None:
    """Makes the folder first, and starts again if another server deletes it meanwhile."""
    for tries_left in reversed(range(_MOST_TRIES)):
        try:
            _make_private_folder(folder)
            write()
            return
        except FileNotFoundError:
            if not tries_left:
                raise


@contextmanager
def locked(folder: Path, *, create: bool) -> Iterator[bool]:
    """Keeps out other threads and processes. Gives False if there is no folder, and so no lock.

    It needs no file, so it works on a full disk. Windows cannot lock a folder, but nor can it delete an open database.
    """
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        if create:
            write_in(folder, lambda: None)
        if sys.platform == "win32":
            yield folder.exists()
            return
        with ExitStack() as stack:
            try:
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_held = os.path.samestat(os.fstat(descriptor), folder.stat())
            except BlockingIOError:
                is_held = False
            except FileNotFoundError:
                if not create:
                    break
                is_held = False
            if is_held:
                yield True
                return
        if time.monotonic() > deadline:
            raise TimeoutError(errno.ETIMEDOUT, os.strerror(errno.ETIMEDOUT))
        time.sleep(_POLL_SECONDS)
    yield False


def size_of(path: Path | os.DirEntry[str]) -> int:
    """The bytes in a file or a tree. Anything that another server deletes meanwhile counts as zero."""
    with suppress(FileNotFoundError):
        status = os.lstat(path)
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size
        with os.scandir(path) as inside:
            return sum(map(size_of, inside))
    return 0
