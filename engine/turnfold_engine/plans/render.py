"""Applies a plan's edits to a history. It runs no stage and decides nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from turnfold_engine.base.parts import Json, Kind
from turnfold_engine.base.plan import DROP, Edit, Plan
from turnfold_engine.formats import Format
from turnfold_engine.history.history import History
from turnfold_engine.history.message import decode_message
from turnfold_engine.model_text import wording
from turnfold_engine.plans.sizes import cited_at, plan_tokens


class ViewMessage(NamedTuple):
    raw: bytes
    origin: int | None  # its index in the history, unless it was edited


class View(NamedTuple):
    messages: list[ViewMessage]
    tokens: int
    planned: list[ViewMessage]  # what is shown of the part of the history that the plan was made for
    planned_tokens: int
    source: tuple[object, ...]  # all that those depend on

    @property
    def bytes(self) -> int:
        return sum(len(shown.raw) + 1 for shown in self.messages) + 1


def render(history: History, plan: Plan, earlier: View | None = None) -> View:
    """An earlier view of the same plan saves applying the edits again."""
    source = (
        plan.id,
        history.raw_digest(plan.length),
        history.totals[plan.length],
        history.first_seen,
        history.reader,
    )
    if earlier and earlier.source == source:
        planned, tokens = earlier.planned, earlier.planned_tokens
    else:
        planned, tokens = _apply(history, plan), plan_tokens(history, plan)
    rest = [_untouched(history, index) for index in range(plan.length, len(history.messages))]
    messages = planned + rest
    if plan.policy.alternate and planned:  # a note that ends the plan may be followed by the user
        seam = slice(len(planned) - 1, len(planned) + 1)
        messages[seam] = _alternating(history.reader.format, messages[seam])
    return View(messages, tokens + history.tokens_from(plan.length), planned, tokens, source)


def _untouched(history: History, index: int) -> ViewMessage:
    message = history.messages[index]
    return ViewMessage(message.raw, None if message.mended else index)


def _written(native: Json) -> ViewMessage:
    return ViewMessage(msgspec.json.encode(native), None)


def _apply(history: History, plan: Plan) -> list[ViewMessage]:
    format_ = history.reader.format
    edits, notes = _cited(history, plan)
    edited = {history.index_of(at) for at in edits}
    unbound = _lost_their_reasoning(history, edits)
    shown: list[ViewMessage] = []
    markers: list[tuple[int, Any]] = []
    for index in range(plan.length + 1):
        for text in notes.get(index, ()):
            shown.append(_written(format_.note(text, decode_message(history.messages[index - 1].raw))))
        if index == plan.length:
            break
        if index not in edited and index not in unbound:
            shown.append(_untouched(history, index))
            continue
        positions = range(history.starts[index], history.starts[index + 1])
        dropped = [at for at in positions if edits.get(at) == DROP]
        if len(dropped) < len(positions):
            native = decode_message(history.messages[index].raw)
            _edit(history, native, positions, edits)
            changed = (index in unbound and format_.unbind(native)) or index in edited
            shown.append(_written(native) if changed else _untouched(history, index))
        markers += [(len(shown) - 1, history.parts[at].marker) for at in dropped if history.parts[at].marker]
    first = 0
    for near, marker in markers:
        first = _rehome(format_, shown, first, max(near, first), marker)
    return list(_alternating(format_, shown)) if plan.policy.alternate and shown else shown


def _cited(history: History, plan: Plan) -> tuple[dict[int, Edit], dict[int, list[str]]]:
    """The edits, and the notes by the index that they precede, with the transcript cited in the first of them."""
    edits, notes = dict(plan.edits), defaultdict(list)
    first, citation = cited_at(plan.edits, plan.notes), wording.citation(plan.transcript_path)
    citing = next((note for note in plan.notes if note.handle and note.end == first), None)
    for note in plan.notes:
        index = history.index_of(note.end)
        # Where the step's results share a message with what follows, nothing may come between them and their calls.
        index += any(edits.get(at) != DROP for at in range(history.starts[index], note.end))
        notes[index].append(note.text + citation * (note is citing))
    if first in edits and not citing:
        edits[first] = Edit(edits[first].action, edits[first].text + citation)
    return edits, notes


def _lost_their_reasoning(history: History, edits: Mapping[int, Edit]) -> set[int]:
    numbers = {history.turn_at(at) for at in edits if history.parts[at].kind is Kind.REASONING}
    indexes = {history.index_of(at) for number in numbers for at in history.turns[number].positions}
    return {index for index in indexes if history.messages[index].role == "model"}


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
        elif edit.action == "link":
            format_.set_link(native, part, edit.text)
            links.insert(0, edit.text)
        else:  # replacing a result's text takes away the links that were just put in it
            format_.set_text(native, part, "\n".join([edit.text, *links * (part.kind is Kind.RESULT)]))
        if not part.nested:
            links = []


def _rehome(format_: Format, shown: list[ViewMessage], first: int, near: int, marker: Any) -> int:
    """Markers keep their order, so one never passes another, nor goes before `first`. Gives the next `first`."""
    last = len(shown) - 1
    for at in sorted(range(first, len(shown)), key=lambda at: abs(at - near - 0.25)):
        if not first <= at <= last:
            continue
        if format_.mark(native := decode_message(shown[at].raw), marker):
            shown[at] = _written(native)
            return at
        if any(part.marker for part in format_.read(native).parts):
            first, last = (at, last) if at <= near else (first, at)
    return first


def _alternating(format_: Format, shown: Sequence[ViewMessage]) -> Iterator[ViewMessage]:
    """Joins the neighbours of one role that the edits have brought together."""
    held = shown[0]
    for following in shown[1:]:
        as_sent = held.origin is not None and following.origin == held.origin + 1
        if not as_sent and (joined := format_.join(decode_message(held.raw), decode_message(following.raw))):
            held = _written(joined)
        else:
            yield held
            held = following
    yield held
