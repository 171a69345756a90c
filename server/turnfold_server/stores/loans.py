"""A fork's view goes on citing its parent's files, since other paths would cost a cache miss.

So the fork notes what it has borrowed, and that much outlives the parent's deletion for as long as the fork does.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from turnfold_server.stores.disk import remove, size_of, write_in, write_whole
from turnfold_server.stores.failures import Damaged
from turnfold_server.stores.layout import FORKS, RECORD, FolderName, cited_files, entries

Loans = dict[FolderName, dict[str, int]]  # by folder and file name: how many of its bytes

_MANIFEST = Path(RECORD, "borrowed.json")


def borrowed_by(fork: Path) -> Loans:
    try:
        return msgspec.json.decode((fork / _MANIFEST).read_bytes(), type=Loans)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Damaged("its list of borrowed files") from None


def readable_loans(fork: Path) -> Loans:
    """One damaged conversation must not stop a deletion."""
    with suppress(Damaged, PermissionError):
        return borrowed_by(fork)
    return {}


def borrow(fork: Path, parent: Path) -> None:
    own = {path.name: size_of(path) for path in cited_files(parent)}
    held = borrowed_by(fork)
    if (loans := merged([held, borrowed_by(parent), {parent.name: own} if own else {}])) != held:
        for lender in loans:
            mark = fork.parent / lender / FORKS / fork.name
            write_in(mark.parent, partial(write_whole, mark, b""))
        write_whole(fork / _MANIFEST, msgspec.json.encode(loans))


def merged(several: Iterable[Loans]) -> Loans:
    result: Loans = {}
    for loans in several:
        for lender, files in loans.items():
            lent = result.setdefault(lender, {})
            lent |= {name: max(size, lent.get(name, 0)) for name, size in files.items()}
    return result


def clear_folder(folder: Path) -> bool:
    """Removes a deleted conversation's files, but for what is lent. Says whether there was anything to remove."""
    loans = merged(readable_loans(folder.parent / fork.name) for fork in entries(folder / FORKS))
    lent, cleared = loans.get(folder.name, {}), False
    spared = (RECORD, FORKS) if lent else (RECORD,)
    for entry in entries(folder):
        if entry.name in lent and not entry.is_symlink():
            if size_of(entry) > lent[entry.name]:
                with suppress(FileNotFoundError):
                    os.truncate(entry, lent[entry.name])
                cleared = True
        elif entry.name not in spared:
            remove(entry)
            cleared = True
    with suppress(OSError):  # it is not empty
        folder.rmdir()
    return cleared


def give_back(state_dir: Path, ended: Loans) -> None:
    """Clears, of the folders that a deleted fork had borrowed from, those whose own conversation has gone."""
    for lender in ended:
        if not (state_dir / lender / RECORD).exists():
            clear_folder(state_dir / lender)
