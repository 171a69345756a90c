"""Gives each message a number that no other message of the conversation ever has."""

from bisect import bisect_right
from operator import attrgetter, itemgetter

from msgspec import Struct

from turnfold_engine.base.hashing import DIGEST_BYTES, shared_messages

_RECENT_BRANCHES = 3


class Branch(Struct, frozen=True):
    digests: bytes = b""
    runs: tuple[tuple[int, int], ...] = ()  # from this index, the numbers count up from this one

    @property
    def length(self) -> int:
        return len(self.digests) // DIGEST_BYTES


class Refs(Struct, frozen=True, omit_defaults=True):
    branches: tuple[Branch, ...] = ()  # the current one first
    next_number: int = 1

    def numbered(self, digests: bytes) -> tuple["Refs", int]:
        """The refs with this history as the current branch, and how many of its messages had a number already."""
        found = [(shared_messages(branch.digests, digests), branch) for branch in self.branches]
        shared, branch = max(found, key=itemgetter(0), default=(0, Branch()))
        others = tuple(other for other in self.branches if other is not branch)
        fresh = len(digests) // DIGEST_BYTES - shared
        if not fresh:
            return Refs((branch, *others), self.next_number), shared
        runs = tuple(run for run in branch.runs if run[0] < shared)
        if not runs or runs[-1][1] + shared - runs[-1][0] != self.next_number:
            runs += ((shared, self.next_number),)
        left_behind = (branch,) if shared < branch.length else ()
        return Refs((Branch(digests, runs), *_kept((*left_behind, *others))), self.next_number + fresh), shared

    @property
    def runs(self) -> tuple[tuple[int, int], ...]:
        """The current branch's. While they stay the same, a restart would arrive at the same numbers."""
        return self.branches[0].runs if self.branches else ((0, 1),)

    def ref(self, index: int) -> str:
        first_index, first_number = self.runs[bisect_right(self.runs, index, key=itemgetter(0)) - 1]
        return f"m{first_number + index - first_index}"

    def index(self, number: int, length: int) -> int | None:
        """Where a numbered message is in the current branch's first `length`, if it is."""
        runs = self.runs
        for (first_index, first_number), (end, _) in zip(runs, (*runs[1:], (length, 0)), strict=False):
            if first_index <= (index := first_index + number - first_number) < min(end, length):
                return index
        return None


def _kept(others: tuple[Branch, ...]) -> tuple[Branch, ...]:
    """The most recent, and the longest: a string of side requests must not push out the main conversation."""
    longest = max(others, key=attrgetter("length"), default=None)
    return tuple(branch for age, branch in enumerate(others) if age < _RECENT_BRANCHES or branch is longest)
