"""Picks, from a conversation's recent plans, the one that a history goes on from."""

from collections.abc import Sequence
from typing import NamedTuple

from turnfold_engine.base.hashing import shared_messages
from turnfold_engine.base.plan import NO_PLAN, Plan
from turnfold_engine.history.history import History


class Match(NamedTuple):
    plan: Plan
    shared: int  # the number of leading messages that the history has in common with the plan's

    @property
    def is_whole(self) -> bool:
        return self.shared == self.plan.length


NO_MATCH = Match(NO_PLAN, 0)


def match(plan: Plan, history: History) -> Match:
    return Match(plan, shared_messages(plan.digests, history.digests))


def best_match(plans: Sequence[Plan], history: History) -> Match:
    """`plans` has the most recently used first, which settles a tie."""
    matches = [found for plan in plans if (found := match(plan, history)).shared]
    best = max(matches, key=lambda found: (_reach(found, history), found.is_whole), default=NO_MATCH)
    if best.shared == len(history.messages) and not best.is_whole:
        # A history from before that plan gets the view that it had then, if the plan of that time is still kept.
        earlier = max((found for found in matches if found.is_whole), key=lambda found: found.shared, default=best)
        return Match(earlier.plan, best.shared)
    return best


def _reach(found: Match, history: History) -> int:
    """The position up to which a plan's edits hold. A summary of more than the shared part is of no use."""
    end = history.starts[found.shared]
    if found.is_whole:
        return end
    return next((note.start for note in found.plan.notes if note.is_fold and note.start < end < note.end), end)
