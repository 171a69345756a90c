"""Applies a plan's edits to a history. It runs no stage and decides nothing."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

import msgspec

from turnfold_engine.base.parts import Json, Kind
from turnfold_engine.base.plan import Edit, Plan
from turnfold_engine.formats import Format
from turnfold_engine.history.history import History
from turnfold_engine.history.message import Message, decode_message
from turnfold_engine.model_text.recovery import reworded, way_back
from turnfold_engine.plans.sizes import cited_at, plan_tokens, shown_parts


class ViewMessage(msgspec.Struct, frozen=True, gc=False):
    raw: bytes
    origin: int | None  # its index in the history, unless it was edited


class View(NamedTuple):
    messages: list[ViewMessage]
    tokens: int
    planned: list[ViewMessage]  # the view of the messages that the plan was made for
    planned_tokens: int
    source: tuple[object, ...]  # a cache key: everything that `planned` and `planned_tokens` depend on

    @property
    def bytes(self) -> int:
        return sum(len(shown.raw) + 1 for shown in self.messages) + 1


def render(history: History, plan: Plan, earlier: View | None = None) -> View:
    """If `earlier` is a view of the same plan and messages, its edited messages are reused."""
    length = plan.length
    source = (plan.id, history.raw_digest(length), history.totals[length], history.first_seen, history.reader)
    if earlier and earlier.source == source:
        planned, tokens = earlier.planned, earlier.planned_tokens
    else:
        planned, tokens = _apply(history, plan), plan_tokens(history, plan)
    messages = planned + list(map(_untouched, history.messages[length:], count(length)))
    return View(messages, tokens + history.tokens_from(plan.length), planned, tokens, source)


def _untouched(message: Message, index: int) -> ViewMessage:
    return ViewMessage(message.raw, None if message.mended else index)


def _written(native: Json) -> ViewMessage:
    return ViewMessage(msgspec.json.encode(native), None)


def _apply(history: History, plan: Plan) -> list[ViewMessage]:
    format_ = history.reader.format
    # Most of a long history is dropped, and leaves no trace unless it has a cache marker.
    end = history.starts[plan.length]
    kept = {at for at, _ in shown_parts(history, plan.edits) if at < end}
    edits = _with_notes(history, plan, {at: plan.edits[at] for at in kept if at in plan.edits})
    traced = kept.union(at for at, _ in history.having("marker") if at < end)
    lost_reasoning = cache(partial(_lost_reasoning, history, edits))
    shown: list[ViewMessage] = []
    markers: list[tuple[int, Any]] = []
    for index in sorted(set(map(history.index_of, traced))):
        positions = range(history.starts[index], history.starts[index + 1])
        if not kept.isdisjoint(positions):
            shown.append(_shown(history, index, edits, lost_reasoning))
        for at in positions:
            if at not in kept and (marker := history.parts[at].marker):
                markers.append((len(shown) - 1, marker))
    first = 0
    for near, marker in markers:
        first = _move_marker(format_, shown, first, max(near, first), marker)
    return shown


def _with_notes(history: History, plan: Plan, rewrites: Mapping[int, Edit]) -> dict[int, Edit]:
    """The edits, with each note added to the text that carries it, and the way back given once.

    `rewrites` are the plan's edits other than drops.
    """
    edits, recovery = dict(plan.edits), plan.policy.recovery
    if not recovery.tool:
        worded = ((at, edit) for at, edit in rewrites.items() if edit.action in ("stub", "clip", "link", "feedback"))
        edits |= {at: Edit(edit.action, reworded(edit.text, recovery)) for at, edit in worded}
    added = [(note.at, f"\n\n{reworded(note.text, recovery)}") for note in plan.notes if note.at is not None]
    if (first := cited_at(rewrites, plan.notes)) is not None:
        added.append((first, way_back(plan.transcript_path, recovery)))
    for at, text in added:
        edits[at] = Edit("stub", ((edits.get(at) or history.parts[at]).text + text).lstrip("\n"))
    return edits


def _lost_reasoning(history: History, edits: Mapping[int, Edit], number: int) -> bool:
    return any(at in edits and history.parts[at].kind is Kind.REASONING for at in history.turns[number].positions)


def _shown(
    history: History, index: int, edits: Mapping[int, Edit], lost_reasoning: Callable[[int], bool]
) -> ViewMessage:
    """`lost_reasoning` takes a turn's number."""
    message, positions = history.messages[index], range(history.starts[index], history.starts[index + 1])
    is_edited = not edits.keys().isdisjoint(positions)
    is_unbound = message.role in ("model", "tool") and any(map(lost_reasoning, map(history.turn_at, positions)))
    if not is_edited and not is_unbound:
        return _untouched(message, index)
    native = decode_message(message.raw)
    _edit(history, native, positions, edits)
    is_changed = (is_unbound and history.reader.format.unbind(native)) or is_edited
    return _written(native) if is_changed else _untouched(message, index)


def _edit(history: History, native: Json, positions: range, edits: Mapping[int, Edit]) -> None:
    format_ = history.reader.format
    links: list[str] = []
    for at in reversed(positions):
        part, edit = history.parts[at], edits.get(at)
        if edit is None:
            pass
        elif edit.action == "drop":
            format_.remove(native, part)
        elif edit.action == "trim":
            format_.set_input(native, part, decode_message(edit.text))
        elif edit.action == "cite":
            format_.set_citations(native, part, msgspec.json.decode(edit.text))
        elif edit.action == "link":
            format_.set_link(native, part, edit.text)
            links.insert(0, edit.text)
        else:  # replacing a result's text erases the links that were just put in it, so they are added again
            texts = [edit.text, *links] if part.kind is Kind.RESULT else [edit.text]
            format_.set_text(native, part, "\n".join(texts))
        if not part.nested:
            links = []


def _move_marker(format_: Format, shown: list[ViewMessage], first: int, near: int, marker: Any) -> int:
    """Moves a cache marker near `near`, never before `first` or past another marker. Returns the next `first`."""
    last = len(shown) - 1
    for at in sorted(range(first, len(shown)), key=lambda at: (abs(at - near), -at)):  # the later wins a tie
        if not first <= at <= last:
            continue
        if format_.mark(native := decode_message(shown[at].raw), marker):
            shown[at] = _written(native)
            return at
        if any(part.marker for part in format_.read(native).parts):
            first, last = (at, last) if at <= near else (first, at)
    return first
