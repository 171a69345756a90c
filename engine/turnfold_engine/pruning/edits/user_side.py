"""Sorts what is not in the model's steps: the user's prompts, and the texts from the host that can be pruned."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.policy import Policy
from turnfold_engine.history import voices
from turnfold_engine.history.history import History
from turnfold_engine.history.scans import Finding
from turnfold_engine.history.voices import HostText
from turnfold_engine.model_text import wording

# While the host's older texts come to less than this, they stay: removing them would save next to nothing.
_LEAST_HOST_TOKENS = 1000
_LEAST_PACKET_TOKENS = 200


class UserSide(NamedTuple):
    prompts: list[int]  # The numbers of the turns in which a person wrote something.
    host_texts: set[int]  # The positions of notices, of Turnfold's own notes, and of instructions that were replaced.


class _HostPart(NamedTuple):
    role: Literal["own-note", "notice", "instruction"]
    kind: tuple[Kind, str] | None = None  # An instruction is replaced by a later one of its kind.


def read_user_side(history: History, policy: Policy) -> UserSide:
    own_notes: set[int] = set()
    older: set[int] = set()
    newest: dict[tuple[Kind, str] | None, int] = {}  # The position of the instruction of each kind that is in force.
    for at, (role, kind) in history.scan(_host_parts, policy):
        if role == "own-note":
            own_notes.add(at)
        elif role == "notice":
            older.add(at)
        else:
            if kind in newest:
                older.add(newest[kind])
            newest[kind] = at
    prompts = [number for _, number in history.scan(_prompts, policy)]
    is_worth_pruning = sum(history.tokens[at] for at in older) >= _LEAST_HOST_TOKENS
    return UserSide(prompts, own_notes | older if is_worth_pruning else own_notes)


def _prompts(history: History, first: int, policy: Policy) -> Iterator[Finding[int]]:
    for number, turn in enumerate(history.turns[first:], first):
        if turn.role == "user" and any(_is_by_person(part, policy) for part in history.parts[turn.start : turn.end]):
            yield turn.start, number


def _is_by_person(part: Part, policy: Policy) -> bool:
    return part.kind in (Kind.PROSE, Kind.ATTACHMENT) and not _is_own_note(part) and not written_by_host(part, policy)


def _host_parts(history: History, first: int, policy: Policy) -> Iterator[Finding[_HostPart]]:
    """The system messages that open a history are left out, since they always stay."""
    opening = next((number for number, turn in enumerate(history.turns) if turn.role != "system"), len(history.turns))
    for at in (at for turn in history.turns[max(first, opening) :] if turn.role != "step" for at in turn.positions):
        part = history.parts[at]
        if _is_own_note(part):
            yield at, _HostPart("own-note")
        elif not part.fixed:
            found = written_by_host(part, policy)
            if found and found.role == "notice":
                yield at, _HostPart("notice")
            elif kind := found.kind if found else _repeatable_kind(part, history.tokens[at], policy):
                yield at, _HostPart("instruction", (part.kind, kind))


def written_by_host(part: Part, policy: Policy) -> HostText | None:
    is_text = part.kind in (Kind.PROSE, Kind.CONTEXT, Kind.SYSTEM)
    return voices.host_text(part.text, policy.conventions) if is_text else None


def _is_own_note(part: Part) -> bool:
    """Whether it is a note, a nudge or a stub from a view that was sent back as history."""
    is_ours = wording.is_note_or_nudge(part.text) or part.text.startswith(wording.STUB_OPENING + wording.HOST_TEXT)
    return is_ours and part.kind in (Kind.PROSE, Kind.CONTEXT)


def _repeatable_kind(part: Part, tokens: int, policy: Policy) -> str:
    """For a text that no host is known to write, what a later text must share to replace it. Empty if none can."""
    if part.kind is Kind.SYSTEM:
        return voices.packet_kind(part.text) or part.text
    if part.kind is Kind.CONTEXT:
        return part.text
    is_packet = part.kind is Kind.PROSE and tokens >= _LEAST_PACKET_TOKENS and voices.is_wrapped(part.text)
    return part.text if is_packet and not policy.bypass_summaries else ""
