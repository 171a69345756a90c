"""The kernel's part of a conversation's record: the refs that it has given out, its blocks and its nudges."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from turnfold_engine.base.alignment import Stretch, shared_stretches
from turnfold_engine.base.hashing import DIGEST_BYTES
from turnfold_protocol.kernel import HostState, KernelState, Stamps

_RECENT_BRANCHES = 3
_KEPT_CALLS = 200
TIER_KEYS: dict[int, Literal["1", "2", "3"]] = {1: "1", 2: "2", 3: "3"}


class Branch(Struct, frozen=True):
    digests: bytes = b""
    runs: tuple[tuple[int, int], ...] = ()  # each run is a first index and its number, from which numbers count up


class Refs(Struct, frozen=True, omit_defaults=True):
    branches: tuple[Branch, ...] = ()  # the current one first
    next_number: int = 1

    def numbered(self, digests: bytes) -> tuple["Refs", int]:
        """The refs with this history as the current branch, and the index from which its messages are all new.

        A message that an earlier branch had keeps its number, even if messages before it have changed.
        """
        length = len(digests) // DIGEST_BYTES
        branch, stretches = self._closest(digests)
        others = tuple(other for other in self.branches if other is not branch)
        if branch.digests.startswith(digests):
            return Refs((branch, *others), self.next_number), length
        runs: list[tuple[int, int]] = []
        next_number, known = self.next_number, 0
        for old, new, count in stretches:
            runs += [(known, next_number)] if known < new else []
            runs.append((new, _number(branch.runs, old)))
            runs += [(new + index - old, number) for index, number in branch.runs if old < index < old + count]
            next_number, known = next_number + new - known, new + count
        if known < length and not (runs and _number(runs, known) == next_number):
            runs.append((known, next_number))
        left_behind = () if digests.startswith(branch.digests) else (branch,)
        branches = (Branch(digests, tuple(runs)), *_branches_to_keep((*left_behind, *others)))
        return Refs(branches, next_number + length - known), known

    def _closest(self, digests: bytes) -> tuple[Branch, list[Stretch]]:
        closest: tuple[Branch, list[Stretch]] = (Branch(), [])
        most = -1
        for branch in self.branches:
            if min(len(branch.digests), len(digests)) // DIGEST_BYTES > most:
                stretches = shared_stretches(branch.digests, digests)
                if (shared := sum(each.length for each in stretches)) > most:
                    closest, most = (branch, stretches), shared
        return closest

    @property
    def runs(self) -> tuple[tuple[int, int], ...]:
        """The current branch's runs. While they are unchanged, a restarted server would assign the same numbers."""
        return self.branches[0].runs if self.branches else ((0, 1),)

    def ref(self, index: int) -> str:
        return f"m{_number(self.runs, index)}"

    def index(self, number: int, length: int) -> int | None:
        """The index of the message with this number, or None if it is not in the current branch's first `length`."""
        runs = self.runs
        for (first_index, first_number), (end, _) in zip(runs, (*runs[1:], (length, 0)), strict=False):
            if first_index <= (index := first_index + number - first_number) < min(end, length):
                return index
        return None


def _number(runs: Sequence[tuple[int, int]], index: int) -> int:
    first_index, first_number = runs[bisect_right(runs, index, key=itemgetter(0)) - 1]
    return first_number + index - first_index


def _branches_to_keep(others: tuple[Branch, ...]) -> tuple[Branch, ...]:
    """Keep the most recent branches and the longest, so that side requests cannot evict the main conversation."""
    longest = max(others, key=lambda branch: len(branch.digests), default=None)
    return tuple(branch for age, branch in enumerate(others) if age < _RECENT_BRANCHES or branch is longest)


class Answer(Struct, frozen=True, array_like=True):
    """The kernel's answer to a `compress` call. The history may show that call under another id, or under none."""

    call_id: str | None
    openings: tuple[str, ...]  # how the text and the first error begin, since a host may pass on either
    made_block: bool


class KernelMemory(Struct, frozen=True, omit_defaults=True):
    rejects: int = 0
    stamps: Stamps = Stamps(last_nudge_shown_tokens=0, last_shown_by_tier={})
    refs: Refs = Refs()
    refs_kept: int = 0  # new refs alone cause no write, so this is changed to force one
    blocks: tuple[str, ...] = ()  # the handle of b1, of b2, and so on
    # The `compress` calls already counted, and whether each made a block.
    calls: dict[str, bool] = {}
    unclaimed: tuple[Answer, ...] = ()  # the answers that no history has shown yet

    @property
    def state(self) -> KernelState:
        return KernelState(compress_rejects=self.rejects, nudge=self.stamps)

    @property
    def highest_stamp(self) -> int:
        return max([self.stamps.last_nudge_shown_tokens, *self.stamps.last_shown_by_tier.values()])

    def overridden(self, state: HostState | None) -> "KernelMemory":
        if state is None:
            return self
        rejects = self.rejects if state.compress_rejects is None else state.compress_rejects
        return replace(self, rejects=rejects, stamps=state.nudge or self.stamps)

    def keeping(self, refs: Refs) -> "KernelMemory":
        """Set the refs, and make sure that the record is saved with them."""
        return replace(self, refs=refs, refs_kept=refs.next_number)

    def having_counted(self, call_id: str, made_block: bool) -> "KernelMemory":
        return replace(self, calls=dict([*self.calls.items(), (call_id, made_block)][-_KEPT_CALLS:]))

    def having_claimed(self, answer: Answer) -> "KernelMemory":
        at = self.unclaimed.index(answer)
        return replace(self, unclaimed=self.unclaimed[:at] + self.unclaimed[at + 1 :])

    def stamped(self, tier: int | None, size: int) -> "KernelMemory":
        by_tier = self.stamps.last_shown_by_tier | ({TIER_KEYS[tier]: size} if tier else {})
        return replace(self, stamps=Stamps(last_nudge_shown_tokens=size, last_shown_by_tier=by_tier))

    def lowered_to(self, size: int) -> "KernelMemory":
        """Lower the stamps to `size` after the view shrinks, so that growth is measured from the smaller view."""
        by_tier = {tier: min(stamp, size) for tier, stamp in self.stamps.last_shown_by_tier.items()}
        last = min(self.stamps.last_nudge_shown_tokens, size)
        return replace(self, stamps=Stamps(last_nudge_shown_tokens=last, last_shown_by_tier=by_tier))
