"""Provider rules that several formats share. Each takes one pass over the messages, or over their clues.

`docs/reference/formats.md` lists every violation, with those that the formats' own files report.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, Literal, NamedTuple, TypeAlias

from turnfold_engine.base.parts import Json, Kind, Part, Role
from turnfold_engine.formats.paths import at, get_path

TEXT = (Kind.PROSE, Kind.CONTEXT, Kind.REPLY)
# A Gemini signature cannot move to another call, so this replaces it when a step's signed first call is removed.
NO_SIGNATURE = "skip_thought_signature_validator"
MAX_MARKERS = 4

# Some rules are about messages that may lie any distance apart. Each message is reduced to a few *clues* when it is
# read, so these rules need not read a long history again.
ClueKind: TypeAlias = Literal[
    "id",  # an id that must be unique in the request
    "marker",  # one of Anthropic's cache markers
    "prompt",  # the user speaks, which begins Gemini's current turn
    "signature",  # a Gemini signature on any part
    "signed-call",
    "unsigned-step",  # its first call has no Gemini signature
    "unsigned-built-in",
]
Clue: TypeAlias = tuple[ClueKind, Any]
Clues: TypeAlias = Mapping[ClueKind, list[tuple[int, Any]]]  # the values of each kind, with their messages' indexes


class Reading(NamedTuple):
    role: Role  # "tool" for a message that only answers calls
    parts: list[Part]  # in the order that the model sees them


class Violation(NamedTuple):
    """A provider rule that a list of messages breaks."""

    message_index: int
    rule: str  # a stable name, such as "unanswered-call"
    detail: str  # never quotes the conversation; a call id at most


def parts_of_kind(readings: Sequence[Reading], *kinds: Kind) -> Iterator[tuple[int, Part]]:
    return ((index, part) for index, (_, parts) in enumerate(readings) for part in parts if part.kind in kinds)


def unanswered(waiting: dict[str, int]) -> Iterator[Violation]:
    for call_id, index in waiting.items():
        yield Violation(index, "unanswered-call", f"call {call_id} has no result where one is due")


def orphan(index: int, call_id: str) -> Violation:
    return Violation(index, "orphan-result", f"result {call_id} answers no open call")


def duplicate(index: int, repeated: str) -> Violation:
    return Violation(index, "duplicate-id", f"the id {repeated} is used twice")


def empty(index: int) -> Violation:
    return Violation(index, "empty-content", "the message has no content")


def results_come_next(readings: Sequence[Reading]) -> Iterator[Violation]:
    """Every call must be answered before the next message that is not a result, unless it is hosted or pending."""
    due: dict[str, int] = {}
    late: set[str] = set()
    for index, (role, parts) in enumerate(readings):
        if role == "model" and parts:
            yield from unanswered(due)
            due.clear()
        for part in parts:
            if part.kind is not Kind.CALL and not _answers_a_call(part):
                continue
            was_due, was_late = due.pop(part.call_id, None) is not None, part.call_id in late
            late.discard(part.call_id)
            if part.kind is Kind.RESULT:
                if not (was_due or was_late):
                    yield orphan(index, part.call_id)
                continue
            if was_due:
                yield duplicate(index, part.call_id)
            if part.hosted or part.pending:
                late.add(part.call_id)
            else:
                due[part.call_id] = index
        if role in ("user", "system") and parts:
            yield from unanswered(due)
            due.clear()
    yield from unanswered(due)


def _answers_a_call(part: Part) -> bool:
    """A provider may report a call and its result as one item, which then has no call id."""
    return part.kind is Kind.RESULT and not (part.hosted and not part.call_id)


def no_blank_text(readings: Sequence[Reading]) -> Iterator[Violation]:
    """Providers accept a text of white space beside a call, but neither an empty text nor white space alone."""
    for index, (_, parts) in enumerate(readings):
        said = [part for part in parts if part.kind is not Kind.REASONING]
        if any(part.kind in TEXT and not part.text for part in said):
            yield Violation(index, "blank-text", "a text is empty")
        elif said and all(part.kind in TEXT and part.text.isspace() for part in said):
            yield Violation(index, "blank-text", "the message is only white space")


def no_empty_list(messages: Sequence[Json], key: str) -> Iterator[Violation]:
    return (empty(index) for index, message in enumerate(messages) if message.get(key) == [])


def user_starts(readings: Sequence[Reading]) -> Iterator[Violation]:
    for index, (role, parts) in enumerate(readings):
        if parts and role != "system":
            if role == "model" and parts[0].kind is not Kind.COMPACTION:
                yield Violation(index, "starts-with-model", "the conversation starts with the model")
            return


def user_ends(readings: Sequence[Reading]) -> Iterator[Violation]:
    """A model message may come last if it holds its own results, or if the provider paused it."""
    index = next((index for index in reversed(range(len(readings))) if readings[index].parts), None)
    if index is None or readings[index].role != "model":
        return
    *_, last = parts = readings[index].parts
    is_paused = last.kind is Kind.COMPACTION or last.hosted or (last.kind is Kind.OPAQUE and last.call_id)
    if not is_paused and not any(part.kind is Kind.RESULT and not part.hosted for part in parts):
        yield Violation(index, "ends-with-model", "the conversation ends with the model")


def no_lone_reasoning(readings: Sequence[Reading]) -> Iterator[Violation]:
    for index, (_, parts) in enumerate(readings):
        continued = index + 1 < len(readings) and readings[index + 1].role == "model"
        if parts and not continued and all(part.kind is Kind.REASONING for part in parts):
            yield Violation(index, "lone-reasoning", "reasoning has no reply or call after it")


def blocks_in_role(
    messages: Sequence[Json], readings: Sequence[Reading], types: tuple[str, ...]
) -> Iterator[Violation]:
    """Blocks of these types are read as opaque only in a role that may not hold them, which is a violation."""
    for index, part in parts_of_kind(readings, Kind.OPAQUE):
        if (kind := get_path(at(messages[index], part.path), "type")) in types:
            yield Violation(index, "misplaced-block", f"this role cannot hold a {kind} block")


def any_provider(readings: Sequence[Reading]) -> Iterator[Violation]:
    """The rules for a host's own format, whose messages may be sent on to any provider."""
    yield from results_come_next(readings)
    yield from no_blank_text(readings)
    yield from no_lone_reasoning(readings)
    yield from user_starts(readings)
    yield from user_ends(readings)


def signature_clues(reading: Reading, signed: Callable[[Part], object]) -> Iterator[Clue]:
    """Gemini needs a signature on the first call of each step since the last user message."""
    if reading.role == "user":
        yield "prompt", None
    calls = [part for part in reading.parts if part.kind is Kind.CALL and not part.hosted]
    is_signed = list(map(signed, calls))
    if any(is_signed):
        yield "signed-call", None
    if calls and not is_signed[0]:
        yield "unsigned-step", calls[0].call_id


def gather_clues(earlier: Clues, keep: int, new: Iterable[Iterable[Clue]]) -> Clues:
    """The clues of the first `keep` earlier messages, followed by those of each new message."""
    clues = {kind: kept for kind, found in earlier.items() if (kept := found[: _first_from(found, keep)])}
    for index, own in enumerate(new, keep):
        for kind, value in own:
            clues.setdefault(kind, []).append((index, value))
    return clues


def check_distant(clues: Clues) -> Iterator[Violation]:
    yield from _unique_ids(clues.get("id", []))
    yield from _markers(clues.get("marker", []))
    yield from _signatures(clues)


def in_order(first: Any, second: Any) -> bool:
    """Whether one cache marker may come before another."""
    return bool(get_path(first, "ttl") == "1h" or get_path(second, "ttl") != "1h")


def _first_from(found: list[tuple[int, Any]], index: int) -> int:
    return bisect_left(found, index, key=itemgetter(0))


def _unique_ids(ids: list[tuple[int, Any]]) -> Iterator[Violation]:
    if len(set(map(itemgetter(1), ids))) == len(ids):  # the usual case, at a fraction of the loop's cost
        return
    seen = set()
    for index, found in ids:
        if found in seen:
            yield duplicate(index, found)
        seen.add(found)


def _markers(markers: list[tuple[int, Any]]) -> Iterator[Violation]:
    for index, _ in markers[MAX_MARKERS:]:
        yield Violation(index, "marker-count", f"more than {MAX_MARKERS} cache markers")
    for (_, first), (index, second) in pairwise(markers):
        if not in_order(first, second):
            yield Violation(index, "marker-order", "a one-hour cache marker follows a five-minute one")


def _signatures(clues: Clues) -> Iterator[Violation]:
    """Only some of Gemini's models sign, so a signature is missed only where others are in use."""
    if "signed-call" in clues:
        steps, turn_start = clues.get("unsigned-step", []), clues.get("prompt", [(0, None)])[-1][0]
        for index, call_id in steps[_first_from(steps, turn_start) :]:
            yield Violation(index, "missing-signature", f"call {call_id} opens its step with no signature")
    if "signature" in clues:
        for index, _ in clues.get("unsigned-built-in", []):
            yield Violation(index, "missing-signature", "a built-in tool's part has no signature")
