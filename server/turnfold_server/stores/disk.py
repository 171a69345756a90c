"""Files that are private to the user, and that a crash leaves whole or absent."""

import os
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from turnfold_server.stores.layout import PART, entries

_MOST_DELETIONS = 10


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        with suppress(FileExistsError):  # if it is no folder, the next step says so
            folder.mkdir(mode=0o700)
        sync_folder(folder.parent)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """For what is to be renamed into `parent`, or has been renamed out of it. It may itself be renamed."""
    make_private_folder(parent)
    folder = Path(tempfile.mkdtemp(suffix=PART, dir=parent))
    try:
        yield folder
    finally:
        remove(folder)


def append(path: Path, content: bytes) -> None:
    """Makes the file if there is none."""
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


def remove(path: Path) -> None:
    """Follows no link. A folder leaves its place at once, so that whoever is filling it never finds it half gone."""
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            path = path.rename(path.with_name(uuid.uuid4().hex + PART))
            for entry in entries(path):
                remove(entry)
            path.rmdir()
        else:
            path.unlink()


def despite_deletion(write: Callable[[], None]) -> None:
    """Writes again when another server removes the folder meanwhile."""
    for _ in range(_MOST_DELETIONS):
        with suppress(FileNotFoundError):
            return write()
    return write()


def size_of(path: Path) -> int:
    """Of a file or a tree, from which a server may be removing things."""
    with suppress(FileNotFoundError):
        return sum(map(size_of, path.iterdir())) if path.is_dir() and not path.is_symlink() else path.lstat().st_size
    return 0
