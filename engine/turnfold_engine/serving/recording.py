"""Adds its provenance and counts to a plan that is about to be stored."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.plan import Plan
from turnfold_engine.base.provenance import Entry, Item, Provenance
from turnfold_engine.base.record import Record
from turnfold_engine.history.history import History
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
    earlier = state.stored.plan
    entries = entries_of(earlier, state.record)
    shared = history.starts[state.stored.shared]
    edited = {at for at, edit in plan.edits.items() if at >= shared or earlier.edits.get(at) != edit}
    number = 1 + max((x.number for each in state.record.plans for x in entries_of(each, state.record)), default=0)
    if cause.reason or edited:  # A nudge, or a rewind that undoes nothing, is not worth an entry.
        entries = (*entries, _entry(state, served, cause, number, now))[-_KEPT_ENTRIES:]
    items = _items(state, history, plan)
    for at in edited:
        items[at] = replace(items[at], stage=cause.edited_by.get(at) or cause.otherwise, plan=number)
    provenance = Provenance.of(entries, [items[at] for at in sorted(items)])
    return replace(plan, provenance=provenance, counts=counts_of(history, counting_basis))


def entries_of(plan: Plan, record: Record) -> tuple[Entry, ...]:
    """A plan of format version 1 has no provenance, so its entry holds only what the plan itself shows."""
    if plan.provenance.entries or not plan.edits:
        return plan.provenance.entries
    shorter = {each.length for each in record.plans if each.edits and each.length < plan.length}
    return (Entry(len(shorter) + 1, plan.length, dict.fromkeys(plan.stages)),)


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


def _items(state: CallState, history: History, plan: Plan) -> dict[int, Item]:
    """They are given by position. Each keeps the stage and plan that it had."""
    stored = state.stored
    unmoved_end = history.starts[stored.shared] if stored.changed_at is None else stored.changed_at
    earlier = stored.plan.provenance.items
    by_position = {item.position: item for item in earlier if item.position < unmoved_end}
    by_handle = {item.handle: item for item in earlier if item.position >= unmoved_end}
    in_notes = (range(note.start, note.end) for note in plan.notes)
    for at in set(plan.edits).union(*in_notes).difference(by_position):
        part = history.parts[at]
        item = Item(at, part.handle, history.index_of(at), part.kind, _tool_name(history, at))
        moved = by_handle.get(item.handle)
        by_position[at] = replace(item, stage=moved.stage, plan=moved.plan) if moved else item
    return by_position


def _tool_name(history: History, position: int) -> str | None:
    tools = history.turns[history.turn_at(position)].tools
    return next((history.parts[tool.positions[0]].name or None for tool in tools if position in tool.positions), None)
