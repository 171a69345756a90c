"""Gives each message a number that no other message of the conversation ever has."""

from bisect import bisect_right
from operator import attrgetter, itemgetter

from msgspec import Struct

from turnfold_engine.base.hashing import DIGEST_BYTES, shared_messages

_RECENT_BRANCHES = 3


class Branch(Struct, frozen=True):
    digests: bytes = b""
    runs: tuple[tuple[int, int], ...] = ()  # each run is a first index and its number, from which numbers count up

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
        new_count = len(digests) // DIGEST_BYTES - shared
        if not new_count:
            return Refs((branch, *others), self.next_number), shared
        runs = tuple(run for run in branch.runs if run[0] < shared)
        if not runs or runs[-1][1] + shared - runs[-1][0] != self.next_number:
            runs += ((shared, self.next_number),)
        left_behind = (branch,) if shared < branch.length else ()
        branches = (Branch(digests, runs), *_branches_to_keep((*left_behind, *others)))
        return Refs(branches, self.next_number + new_count), shared

    @property
    def runs(self) -> tuple[tuple[int, int], ...]:
        """The current branch's runs. While they are unchanged, a restarted server would assign the same numbers."""
        return self.branches[0].runs if self.branches else ((0, 1),)

    def ref(self, index: int) -> str:
        first_index, first_number = self.runs[bisect_right(self.runs, index, key=itemgetter(0)) - 1]
        return f"m{first_number + index - first_index}"

    def index(self, number: int, length: int) -> int | None:
        """The index of the message with this number, or None if it is not in the current branch's first `length`."""
        runs = self.runs
        for (first_index, first_number), (end, _) in zip(runs, (*runs[1:], (length, 0)), strict=False):
            if first_index <= (index := first_index + number - first_number) < min(end, length):
                return index
        return None


def _branches_to_keep(others: tuple[Branch, ...]) -> tuple[Branch, ...]:
    """Keep the most recent branches and the longest, so that side requests cannot evict the main conversation."""
    longest = max(others, key=attrgetter("length"), default=None)
    return tuple(branch for age, branch in enumerate(others) if age < _RECENT_BRANCHES or branch is longest)
