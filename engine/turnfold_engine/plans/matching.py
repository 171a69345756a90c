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
    is_too_late: bool = False  # The plan was made after this point, and the one that was in force here is gone.

    @property
    def is_whole(self) -> bool:
        return self.shared == self.plan.length

    def holds_for(self, history: History) -> bool:
        """A host may reword its newest messages, and a user may edit the prompt that a plan was made at."""
        return self.is_whole or self.plan.settled <= self.shared < len(history.messages)


NO_MATCH = Match(NO_PLAN, 0)


def match(plan: Plan, history: History) -> Match:
    return Match(plan, shared_messages(plan.digests, history.digests))


def best_match(plans: Sequence[Plan], history: History) -> Match:
    """The plan that was in force where the history ends, or where it leaves the known ones.

    `plans` must be ordered most recently used first. In a tie, the more recent plan wins.
    """
    matches = [found for plan in plans if (found := match(plan, history)).shared]
    holding = (found for found in matches if found.holds_for(history))
    best = max(holding, key=lambda found: (found.shared, found.is_whole), default=NO_MATCH)
    for later in matches:
        if not later.holds_for(history) and any(best.plan.length < each <= later.shared for each in later.plan.lineage):
            return later._replace(is_too_late=True)
    return best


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
