"""Adds its provenance and counts to a plan that is about to be stored."""

import sys
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from turnfold_engine.base.plan import Plan
from turnfold_engine.base.provenance import Entry, Item, Provenance, unpacked
from turnfold_engine.history.history import History
from turnfold_engine.plans.matching import Match, newly_edited
from turnfold_engine.pruning.ladder.replay_or_plan import CallState, Served
from turnfold_engine.serving.reading import counts_of

_KEPT_ENTRIES = 100
_UPKEEP = "upkeep"


class Cause(NamedTuple):
    """Why a call changed the plan, and what did the work."""

    reason: str | None = None
    savings: Mapping[str, int] = {}
    edited_by: Mapping[int, str] = {}  # A stage's name, by position.
    otherwise: str = _UPKEEP  # What any other new edit is credited to.


NO_CAUSE = Cause()


def for_storing(state: CallState, served: Served, cause: Cause, now: int, counting_basis: str) -> Plan:
    history, plan, _ = served
    if not plan.digests:
        return plan
    if known := next((each for each in state.record.plans if each.id == plan.id), None):
        return known
    entries = state.stored.plan.provenance.entries
    edited = newly_edited(history, state.stored, plan)
    number = 1 + max((x.number for each in state.record.plans for x in each.provenance.entries), default=0)
    if cause.reason or edited:  # A nudge, or a rewind that undoes nothing, is not worth an entry.
        entries = (*entries, _entry(state, served, cause, number, now))[-_KEPT_ENTRIES:]
    credits = {at: (cause.edited_by.get(at) or cause.otherwise, number) for at in edited}
    provenance = Provenance.of(entries, _items(state.stored, history, plan, credits))
    return replace(plan, provenance=provenance, counts=counts_of(history, plan, counting_basis))


def _entry(state: CallState, served: Served, cause: Cause, number: int, now: int) -> Entry:
    scale = state.budget.scale
    return Entry(
        number=number,
        messages=len(served.history.messages),
        stages={name: round(saved * scale.slope) for name, saved in cause.savings.items()},
        reason=cause.reason or _UPKEEP,
        made_at=now,
        # Where the stored plan was only adapted, its view of this history was never worked out.
        tokens_before=scale.real(state.served.view.tokens) if cause.savings else None,
        tokens_after=scale.real(served.view.tokens),
        trigger=scale.real(state.budget.trigger),
    )


def _items(stored: Match, history: History, plan: Plan, credits: Mapping[int, tuple[str, int]]) -> list[Item | Raw]:
    """`credits` has the stage and the plan for each new edit, by position. Any other item keeps those that it had."""
    earlier = stored.plan.provenance.raw_items
    unmoved_end = history.starts[stored.shared] if stored.changed_at is None else stored.changed_at
    # The stored plan's items are complete before this position, and the plan has nothing to add to them there.
    first = min(unmoved_end, _first_newly_covered(stored.plan, plan), *credits) if earlier else 0
    kept = bisect_left(earlier, first, key=lambda item: unpacked(item).position)

    later = list(map(unpacked, earlier[kept:]))
    items = {item.position: item for item in later if item.position < unmoved_end}
    moved = {item.handle: (item.stage, item.plan) for item in later if item.position >= unmoved_end}
    in_notes = (range(max(first, note.start), note.end) for note in plan.notes)
    listed = (plan.edits.keys() & range(first, len(history.parts))).union(*in_notes)
    for at, tool in _with_tool_names(history, listed.difference(items).union(credits)):
        part = history.parts[at]
        stage, number = credits.get(at) or moved.get(part.handle, (None, None))
        items[at] = Item(at, part.handle, history.index_of(at), part.kind, tool, stage, number)
    return [*earlier[:kept], *(items[at] for at in sorted(items))]


def _first_newly_covered(earlier: Plan, plan: Plan) -> int:
    """The first position that one of the plan's notes covers and none of the earlier plan's did."""
    ends = {note.start: note.end for note in earlier.notes if note.start < note.end}
    for note in plan.notes:
        at = note.start
        while at < note.end and at in ends:
            at = ends[at]
        if at < note.end:
            return at
    return sys.maxsize


def _with_tool_names(history: History, positions: set[int]) -> Iterator[tuple[int, str | None]]:
    names: dict[int, str] = {}
    for number in set(map(history.turn_at, positions)):
        for tool in history.turns[number].tools:
            names |= dict.fromkeys(own := tool.positions, history.parts[own[0]].name)
    return ((at, names.get(at) or None) for at in positions)
