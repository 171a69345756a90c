"""Finds which of a conversation's recent plans best matches a history."""

from collections.abc import Sequence
from operator import sub
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.hashing import DIGEST_BYTES, shared_messages
from turnfold_engine.base.plan import NO_PLAN, Plan
from turnfold_engine.history.history import History


class Match(NamedTuple):
    plan: Plan
    shared: int  # the number of leading messages that the history has in common with the plan's
    # These two are positions, set only for a plan that was shifted to suit the history.
    changed_at: int | None = None  # The history first differs here from the one that the plan was made for.
    undone_at: int | None = None  # Messages that did not change first show differently here.

    @property
    def is_whole(self) -> bool:
        return self.shared == self.plan.length


NO_MATCH = Match(NO_PLAN, 0)


def match(plan: Plan, history: History) -> Match:
    return Match(plan, shared_messages(plan.digests, history.digests))


def best_match(plans: Sequence[Plan], history: History) -> Match:
    """`plans` must be ordered most recently used first. In a tie, the more recent plan wins."""
    matches = [found for plan in plans if (found := match(plan, history)).shared]
    best = max(matches, key=lambda found: (_valid_until(found, history), found.is_whole), default=NO_MATCH)
    if best.shared == len(history.messages) and not best.is_whole:
        # The history is older than that plan, so replay the plan that it had at the time, if that is still stored.
        earlier = max((found for found in matches if found.is_whole), key=lambda found: found.shared, default=best)
        return Match(earlier.plan, best.shared)
    return best


def _valid_until(found: Match, history: History) -> int:
    """The position up to which a plan's edits hold. A fold that runs past the shared messages does not count."""
    end = history.starts[found.shared]
    if found.is_whole:
        return end
    return next((note.start for note in found.plan.notes if note.is_fold and note.start < end < note.end), end)


def newly_edited(history: History, stored: Match, plan: Plan) -> list[int]:
    """The positions at which a plan has an edit that the stored plan did not make to the same part."""
    earlier, shared = stored.plan.edits, history.starts[stored.shared]
    # Most edits are taken over as they are, and identity is the quicker test.
    changed = (at for at, edit in plan.edits.items() if at >= shared or earlier.get(at) is not edit)
    return [at for at in changed if at >= shared or earlier.get(at) != plan.edits[at]]


def covering(plan: Plan, history: History, length: int) -> Plan:
    """The plan, made out for the first messages of a history."""
    counts = tuple(map(sub, history.starts[1 : length + 1], history.starts))
    return replace(plan, digests=history.digests[: length * DIGEST_BYTES], part_counts=counts)
