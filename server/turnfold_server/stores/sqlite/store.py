"""The `Store` in a folder."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from turnfold_server.service.activity import Activity
from turnfold_server.stores.sqlite import inventory
from turnfold_server.stores.sqlite.collection import FolderCollection
from turnfold_server.stores.sqlite.contents import read_contents, write_contents
from turnfold_server.stores.sqlite.files import Folders
from turnfold_server.stores.sqlite.layout import SWEPT, conversation_folders
from turnfold_server.stores.sqlite.records import SqliteRecords
from turnfold_server.stores.store import Contents, Finding, Stored

_LOW_SPACE_BYTES = 200 * 10**6


class SqliteStore:
    kind: Final = "folder"

    def __init__(self, state_dir: Path) -> None:
        self._state_dir, self.location = state_dir, str(state_dir)
        self.records, self.files = SqliteRecords(state_dir), Folders(state_dir)

    def survey(self) -> list[Stored]:
        return inventory.survey(self._state_dir)

    def activities(self) -> list[Activity]:
        return inventory.activities(self._state_dir)

    def disk_use(self) -> tuple[int, int]:
        found = inventory.glance(self._state_dir)
        return sum(not each.is_leftover for each in found), sum(each.bytes for each in found)

    def find(self, key_or_id: str) -> Stored | None:
        return inventory.find(self._state_dir, key_or_id)

    def collection(self, *, quick: bool = False) -> FolderCollection:
        return FolderCollection(self._state_dir, inventory.glance(self._state_dir) if quick else self.survey())

    def claim_sweep(self, seconds: float) -> bool:
        stamp = self._state_dir / SWEPT
        with suppress(OSError):
            if 0 <= time.time() - stamp.stat().st_mtime < seconds:
                return False
        with suppress(OSError):  # A full disk needs its sweep most of all.
            stamp.touch(0o600)
        return True

    def check_setup(self) -> Iterator[Finding]:
        from rich.filesize import decimal  # off the server's start-up path

        state_dir = self._state_dir
        inventory.check_writable(state_dir)
        free = shutil.disk_usage(inventory.nearest_existing(state_dir)).free
        state = "is writable" if state_dir.exists() else "can be made"
        yield Finding("ok", f"{state_dir} {state}; {decimal(free)} free")
        if free < _LOW_SPACE_BYTES:
            yield Finding("warning", "The disk is nearly full. Free some space, as `turnfold gc` can.")
        shared = sum(bool(folder.stat().st_mode & 0o77) for folder in conversation_folders(state_dir))
        # Windows has no such modes: there, a folder takes the access rules of the one that holds it.
        if shared and sys.platform != "win32":
            problem = f"Other users may be able to read {shared:,} conversation{'' if shared == 1 else 's'}."
            yield Finding("warning", f"{problem} Run `chmod -R go-rwx` on the folders in {state_dir}.")

    def check(self, stored: Stored) -> None:
        inventory.check_conversation(self._state_dir / stored.id)

    def read(self, stored: Stored) -> Contents | None:
        return read_contents(self._state_dir, stored)

    def write(self, contents: Contents, *, replace: bool) -> bool:
        return write_contents(self._state_dir, contents, replace=replace)

    def close(self) -> None:
        self.records.close()
