"""A fork's view goes on citing its parent's files, since other paths would cost a cache miss.

So the fork notes what it has borrowed, and that much outlives the parent's deletion for as long as the fork does.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from turnfold_server.stores.disk import remove, size_of, write_whole
from turnfold_server.stores.failures import Damaged
from turnfold_server.stores.layout import RECORD, cited_files, conversation_folders, entries

Loans = dict[str, dict[str, int]]  # by folder and file name: how many of its bytes

_MANIFEST = Path(RECORD, "borrowed.json")


def borrowed_by(fork: Path) -> Loans:
    try:
        return msgspec.json.decode((fork / _MANIFEST).read_bytes(), type=Loans)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Damaged("its list of borrowed files") from None


def borrow(fork: Path, parent: Path) -> None:
    own = {path.name: size_of(path) for path in cited_files(parent)}
    held = borrowed_by(fork)
    if (loans := merged([held, borrowed_by(parent), {parent.name: own} if own else {}])) != held:
        write_whole(fork / _MANIFEST, msgspec.json.encode(loans))


def by_fork(state_dir: Path) -> dict[str, Loans]:
    found = {}
    for manifest in state_dir.glob(f"*/{_MANIFEST.as_posix()}"):
        with suppress(Damaged):  # or one damaged conversation would stop every deletion
            found[manifest.parents[1].name] = borrowed_by(manifest.parents[1])
    return found


def all_loans(state_dir: Path) -> Loans:
    return merged(list(by_fork(state_dir).values()))


def merged(several: list[Loans]) -> Loans:
    result: Loans = {}
    for loans in several:
        for lender, files in loans.items():
            lent = result.setdefault(lender, {})
            lent |= {name: max(size, lent.get(name, 0)) for name, size in files.items()}
    return result


def clear_folder(folder: Path, loans: Loans) -> bool:
    """Removes a deleted conversation's files, but for what is lent. Says whether there was anything to remove."""
    lent, cleared = loans.get(folder.name, {}), False
    for entry in entries(folder):
        if entry.name in lent and not entry.is_symlink():
            if size_of(entry) > lent[entry.name]:
                with suppress(FileNotFoundError):
                    os.truncate(entry, lent[entry.name])
                cleared = True
        elif entry.name != RECORD:
            remove(entry)
            cleared = True
    with suppress(OSError):  # it is not empty
        folder.rmdir()
    return cleared


def give_back(state_dir: Path, ended: Loans) -> None:
    """Clears, of the folders that a deleted fork had borrowed from, those whose own conversation has gone."""
    if lenders := [folder for folder in conversation_folders(state_dir) if folder.name in ended] if ended else []:
        loans = all_loans(state_dir)
        for folder in lenders:
            if not (folder / RECORD).exists():
                clear_folder(folder, loans)
