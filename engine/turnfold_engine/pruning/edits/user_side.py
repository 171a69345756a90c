"""Sorts what is not in the model's steps: the user's prompts, and the texts from the host that can be pruned."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.history import voices
from turnfold_engine.history.history import History
from turnfold_engine.history.scans import Finding
from turnfold_engine.history.voices import HostText
from turnfold_engine.model_text import note_text, wording
from turnfold_engine.model_text.recovery import reworded

# While the host's older texts come to less than this, they stay: removing them would save next to nothing.
_LEAST_HOST_TOKENS = 1000
_LEAST_PACKET_TOKENS = 200
_MOST_KINDS_IN_RUNS = 40
_CARRYING = (Kind.RESULT, Kind.PROSE, Kind.CONTEXT)
_Topic: TypeAlias = tuple[Kind, str]  # An instruction is replaced by a later one of its topic. A notice has none.


class OwnNote(NamedTuple):
    """A note of Turnfold's in a view that the host has stored as its history."""

    text: str
    ranks: str


def own_notes(history: History, issued: Sequence[Plan]) -> dict[int, list[OwnNote]]:
    """By position, the notes that stand word for word where one of these plans put them."""
    if not issued or not (found := history.scan(_note_forms)):
        return {}
    known = {
        (note.call_id, text): note.ranks
        for plan in issued
        for note in plan.notes
        for text in note_text.notes_in(reworded(note.text, plan.policy.recovery))
    }
    confirmed: dict[int, list[OwnNote]] = {}
    for at, text in found:
        if (ranks := known.get((history.parts[at].call_id, text))) is not None:
            confirmed.setdefault(at, []).append(OwnNote(text, ranks))
    return confirmed


def _note_forms(history: History, first: int) -> Iterator[Finding[str]]:
    carriers = ((at, part) for at, part in history.parts_from(first) if part.kind in _CARRYING)
    return ((at, text) for at, part in carriers for text in note_text.notes_in(part.text))


def read_user_side(history: History, policy: Policy, own: Mapping[int, list[OwnNote]]) -> tuple[list[int], set[int]]:
    """The turns in which a person wrote, and the positions of notices, own notes and replaced instructions."""
    parts = history.parts
    # A message that is nothing but a note is no prompt.
    noted = {at for at in own if parts[at].kind is not Kind.RESULT and parts[at].text.startswith(own[at][0].text)}
    found = history.scan(_host_parts, policy)
    newest = {topic: at for at, topic in found if topic}  # The instructions that are in force.
    older = {at for at, _ in found}.difference(newest.values())
    # An addition's topic is its whole text. Other reminders that follow a result may each seem of a new topic.
    typed = sorted(at for (kind, text), at in newest.items() if kind is Kind.PROSE and text != parts[at].text)
    in_runs = [at for at in typed if (number := history.turn_at(at)) and history.turns[number - 1].tools]
    older.update(in_runs[:-_MOST_KINDS_IN_RUNS])
    turns = (number for _, number in history.scan(_prompts, policy))
    prompts = [number for number in turns if not (noted and noted.issuperset(history.turns[number].positions))]
    is_worth_pruning = sum(history.tokens[at] for at in older) >= _LEAST_HOST_TOKENS
    return prompts, noted | older if is_worth_pruning else noted


def _prompts(history: History, first: int, policy: Policy) -> Iterator[Finding[int]]:
    for number, turn in enumerate(history.turns[first:], first):
        if turn.role == "user" and any(_is_by_person(part, policy) for part in history.parts[turn.start : turn.end]):
            yield turn.start, number


def _is_by_person(part: Part, policy: Policy) -> bool:
    is_said = part.kind in (Kind.PROSE, Kind.ATTACHMENT)
    return is_said and not wording.is_host_text_stub(part.text) and not written_by_host(part, policy)


def _host_parts(history: History, first: int, policy: Policy) -> Iterator[Finding[_Topic | None]]:
    """The system messages that open a history are left out, since they always stay."""
    opening = history.turn_at(history.preamble.stop)
    for at in (at for turn in history.turns[max(first, opening) :] if turn.role != "step" for at in turn.positions):
        part = history.parts[at]
        if part.is_report or wording.is_host_text_stub(part.text):
            yield at, None
        elif not part.fixed:
            found = written_by_host(part, policy)
            if found and found.role == "notice":
                yield at, None
            elif kind := found.kind if found else _repeatable_kind(part, history.tokens[at], policy):
                yield at, (part.kind, kind)


def written_by_host(part: Part, policy: Policy) -> HostText | None:
    is_text = part.kind in (Kind.PROSE, Kind.CONTEXT, Kind.SYSTEM)
    return voices.host_text(part.text, policy.conventions) if is_text else None


def _repeatable_kind(part: Part, tokens: int, policy: Policy) -> str:
    """For a text that no host is known to write, what a later text must share to replace it. Empty if none can."""
    if part.kind is Kind.SYSTEM:
        return voices.packet_kind(part.text) or part.text
    if part.kind is Kind.CONTEXT:
        return part.text
    is_packet = part.kind is Kind.PROSE and tokens >= _LEAST_PACKET_TOKENS and voices.is_wrapped(part.text)
    return part.text if is_packet and not policy.bypass_summaries else ""
