"""Deletes chosen conversations' folders, but for the files that their forks cite."""

from collections.abc import Container, Sequence
from contextlib import closing, suppress
from pathlib import Path

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.stores.collection import IN_USE, Collection
from turnfold_server.stores.sqlite import shared_files
from turnfold_server.stores.sqlite.database import Databases
from turnfold_server.stores.sqlite.disk import locked
from turnfold_server.stores.sqlite.failures import failures_named
from turnfold_server.stores.sqlite.layout import last_used
from turnfold_server.stores.sqlite.records import delete_record
from turnfold_server.stores.store import Stored


class FolderCollection(Collection):
    def __init__(self, state_dir: Path, stored: Sequence[Stored]) -> None:
        super().__init__(stored)
        self._state_dir = state_dir
        with failures_named(state_dir):
            self._manifests = {each.id: shared_files.read_manifest_or_empty(state_dir / each.id) for each in stored}

    def choose_leftovers(self) -> None:
        cited = self._cited(self.chosen)
        for name, stored in self._oldest_first.items():
            is_spare = name not in cited or stored.bytes > sum(cited[name].values())
            if stored.is_leftover and is_spare and self._now - stored.last_used >= IN_USE:
                self.choose(stored)

    def delete_chosen(self) -> list[TurnfoldError]:
        """One failure does not stop the rest."""
        failures = []
        # Leftovers first, since deleting a fork touches its owner's folder, which would then look used.
        for name, stored in sorted(self.chosen.items(), key=lambda item: not item[1].is_leftover):
            try:
                if self._delete(stored):
                    continue
            except TurnfoldError as error:
                failures.append(error)
            del self.chosen[name]
        return failures

    def _delete(self, stored: Stored) -> bool:
        """False if a server has used it since it was looked at."""
        folder = self._state_dir / stored.id
        with (
            failures_named(folder),
            locked(folder, create=False),
            closing(Databases()) as databases,
            suppress(FileNotFoundError),
        ):
            if int(last_used(folder)) > stored.last_used.timestamp():
                return False
            delete_record(databases, folder)
            shared_files.clear_folder(folder)
        return True

    def _bytes_without(self, gone: Container[str]) -> int:
        cited, was_cited = self._cited(gone), self._cited(())
        total = 0
        for name, each in self._oldest_first.items():
            is_cleared = name in gone or (each.is_leftover and cited.get(name) != was_cited.get(name))
            total += min(each.bytes, sum(cited.get(name, {}).values())) if is_cleared else each.bytes
        return total

    def _cited(self, gone: Container[str]) -> shared_files.SharedFiles:
        return shared_files.merged(held for fork, held in self._manifests.items() if fork not in gone)
