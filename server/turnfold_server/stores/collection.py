"""Chooses conversations to delete, by age and size. None is ever deleted in part."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Container, Sequence
from datetime import UTC, datetime, timedelta

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.stores.store import Stored

IN_USE = timedelta(hours=1)


class Collection(ABC):
    """Adds up what its choices would free, so that a dry run says what a real one does."""

    def __init__(self, stored: Sequence[Stored]) -> None:
        self._now = datetime.now(UTC)
        self._oldest_first = {each.id: each for each in sorted(stored, key=lambda each: each.last_used)}
        self.chosen: dict[str, Stored] = {}

    @property
    def bytes_before(self) -> int:
        return sum(each.bytes for each in self._oldest_first.values())

    @property
    def bytes_after(self) -> int:
        return self._bytes_without(self.chosen)

    def choose(self, stored: Stored) -> None:
        self.chosen[stored.id] = stored

    def choose_starting_with(self, prefixes: tuple[str, ...]) -> None:
        for stored in self._oldest_first.values():
            if stored.session_key and stored.session_key.startswith(prefixes):
                self.choose(stored)

    def choose_within(self, max_age: timedelta | None, max_bytes: int | None) -> None:
        if max_age is not None:
            self.choose_older_than(max_age)
        if max_age is not None or max_bytes is not None:
            self.choose_leftovers()
        if max_bytes is not None:
            self.choose_to_fit(max_bytes)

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

    @abstractmethod
    def choose_leftovers(self) -> None:
        """Chooses what belongs to no conversation any more."""

    @abstractmethod
    def delete_chosen(self) -> list[TurnfoldError]:
        """Spares any that a server has used since it was looked at. Leaves in `chosen` only what was deleted."""

    def _unused_for(self, age: timedelta) -> list[Stored]:
        """Leaves out unreadable conversations, which only their user should decide to delete."""
        readable = (each for each in self._oldest_first.values() if each.session_key is not None and not each.problem)
        return [each for each in readable if self._now - each.last_used >= age]

    def _bytes_without(self, gone: Container[str]) -> int:
        return sum(each.bytes for name, each in self._oldest_first.items() if name not in gone)
