"""Chooses conversations to delete, by age and size, and deletes them. None is ever deleted in part."""

from bisect import bisect_left
from collections.abc import Container, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.stores import shared_files
from turnfold_server.stores.database import Databases
from turnfold_server.stores.failures import failures_named
from turnfold_server.stores.inventory import Stored
from turnfold_server.stores.layout import last_used
from turnfold_server.stores.records import delete_record

IN_USE = timedelta(hours=1)


class Collection:
    """Adds up what its choices would free, so that a dry run says what a real one does."""

    def __init__(self, state_dir: Path, stored: Sequence[Stored]) -> None:
        self._state_dir, self._now = state_dir, datetime.now(UTC)
        self._oldest_first = {each.id: each for each in sorted(stored, key=lambda each: each.last_used)}
        with failures_named(state_dir):
            self._manifests = {each.id: shared_files.read_manifest_or_empty(state_dir / each.id) for each in stored}
        self.chosen: dict[str, Stored] = {}

    @property
    def bytes_before(self) -> int:
        return sum(each.bytes for each in self._oldest_first.values())

    @property
    def bytes_after(self) -> int:
        return self._bytes_without(self.chosen)

    def choose(self, stored: Stored) -> None:
        self.chosen[stored.id] = stored

    def choose_older_than(self, age: timedelta) -> None:
        for stored in self._unused_for(age):
            self.choose(stored)

    def choose_to_fit(self, max_bytes: int) -> None:
        """Chooses the longest unused first, and never one that may be in use."""
        candidates = self._unused_for(IN_USE)

        def fits_without(count: int) -> bool:
            return self._bytes_without({*self.chosen, *(each.id for each in candidates[:count])}) <= max_bytes

        for stored in candidates[: bisect_left(range(len(candidates)), True, key=fits_without)]:
            self.choose(stored)

    def choose_leftovers(self) -> None:
        cited = self._cited(self.chosen)
        for name, stored in self._oldest_first.items():
            is_spare = name not in cited or stored.bytes > sum(cited[name].values())
            if stored.is_leftover and is_spare and self._now - stored.last_used >= IN_USE:
                self.choose(stored)

    def delete_chosen(self) -> list[TurnfoldError]:
        """Leaves in `chosen` only what was deleted. One failure does not stop the rest."""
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
        with failures_named(folder), closing(Databases()) as databases, suppress(FileNotFoundError):
            if int(last_used(folder)) > stored.last_used.timestamp():
                return False
            delete_record(databases, folder)
            shared_files.clear_folder(folder)
        return True

    def _unused_for(self, age: timedelta) -> list[Stored]:
        """Leaves out unreadable conversations, which only their user should decide to delete."""
        readable = (each for each in self._oldest_first.values() if each.session_key is not None and not each.problem)
        return [each for each in readable if self._now - each.last_used >= age]

    def _bytes_without(self, gone: Container[str]) -> int:
        cited, was_cited = self._cited(gone), self._cited(())
        total = 0
        for name, each in self._oldest_first.items():
            is_cleared = name in gone or (each.is_leftover and cited.get(name) != was_cited.get(name))
            total += min(each.bytes, sum(cited.get(name, {}).values())) if is_cleared else each.bytes
        return total

    def _cited(self, gone: Container[str]) -> shared_files.SharedFiles:
        return shared_files.merged(held for fork, held in self._manifests.items() if fork not in gone)
