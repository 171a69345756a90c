"""A fork's view goes on citing its parent's files, since other paths would cost a cache miss.

The fork lists those files in a manifest. If the parent is deleted, they are kept for as long as the fork exists.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from turnfold_server.stores.encoding import Damaged
from turnfold_server.stores.sqlite.disk import locked, remove, size_of, sync_folder, write_in, write_whole
from turnfold_server.stores.sqlite.layout import (
    FORKS,
    RECORD,
    FolderName,
    cited_files,
    entries,
    is_orphan,
    orphan_mark,
    own_files,
)

SharedFiles = dict[FolderName, dict[str, int]]  # for each folder and file name, the number of bytes that are cited

_MANIFEST = Path(RECORD, "borrowed.json")


def read_manifest(fork: Path) -> SharedFiles:
    try:
        return msgspec.json.decode((fork / _MANIFEST).read_bytes(), type=SharedFiles)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Damaged("its list of borrowed files") from None


def read_manifest_or_empty(fork: Path) -> SharedFiles:
    """An unreadable manifest counts as empty, since one damaged conversation must not stop a deletion."""
    with suppress(Damaged, PermissionError):
        return read_manifest(fork)
    return {}


def share_with_fork(fork: Path, parent: Path) -> None:
    own = {path.name: size_of(path) for path in own_files(parent)}
    borrow(fork, merged([read_manifest(parent), {parent.name: own} if own else {}]))


def borrow(fork: Path, files: SharedFiles) -> None:
    held = read_manifest(fork)
    if (shared := merged([held, files])) != held:
        for owner in shared:
            mark = fork.parent / owner / FORKS / fork.name
            write_in(mark.parent, partial(write_whole, mark, b""))
        write_whole(fork / _MANIFEST, msgspec.json.encode(shared))


def merged(several: Iterable[SharedFiles]) -> SharedFiles:
    result: SharedFiles = {}
    for shared in several:
        for owner, files in shared.items():
            cited = result.setdefault(owner, {})
            cited |= {name: max(size, cited.get(name, 0)) for name, size in files.items()}
    return result


def orphan(file: Path) -> None:
    """Keeps a later conversation under the same key from reading the file or adding to it."""
    mark = orphan_mark(file)
    write_in(mark.parent, partial(mark.touch, 0o600))
    sync_folder(mark.parent)


def adopt(file: Path) -> None:
    if is_orphan(file):
        orphan_mark(file).unlink(missing_ok=True)


def clear_folder(folder: Path) -> bool:
    """Removes a deleted conversation's files, except those that a fork cites. Says whether it removed any."""
    cited, cleared = _cited_in(folder), False
    spared = (RECORD, FORKS) if cited else (RECORD,)
    # The marks go last, so that no orphan is ever without one.
    for entry in sorted(entries(folder), key=lambda entry: entry.name == FORKS):
        if entry.name in cited and not entry.is_symlink():
            if size_of(entry) > cited[entry.name]:
                with suppress(FileNotFoundError):
                    os.truncate(entry, cited[entry.name])
                cleared = True
        elif entry.name not in spared:
            remove(entry)
            cleared = True
    for file in own_files(folder):
        orphan(file)
    with suppress(OSError):  # it is not empty
        folder.rmdir()
    return cleared


def clear_unshared(fork: Path, released: SharedFiles) -> None:
    """After a fork is deleted, removes the files of deleted conversations that it alone cited."""
    for folder in (fork.parent / owner for owner in released if owner != fork.name):
        with locked(folder, create=False) as exists:
            if exists and not (folder / RECORD).exists():
                clear_folder(folder)
            elif orphans := list(filter(is_orphan, cited_files(folder))):
                cited = _cited_in(folder)
                for file in orphans:
                    if file.name not in cited:
                        remove(file)


def _cited_in(folder: Path) -> dict[str, int]:
    shared = merged(read_manifest_or_empty(folder.parent / fork.name) for fork in entries(folder / FORKS))
    return shared.get(folder.name, {})
