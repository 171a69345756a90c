"""Provider rules about messages that may lie any distance apart.

Each message is reduced to a few *clues* when it is read, so these rules need not read a long history again.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from operator import itemgetter
from typing import Any, Literal, NamedTuple, TypeAlias

from turnfold_engine.formats.paths import get_path

MAX_MARKERS = 4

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


class Violation(NamedTuple):
    """A provider rule that a list of messages breaks."""

    message_index: int
    rule: str  # a stable name, such as "unanswered-call"
    detail: str  # never quotes the conversation; a call id at most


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


def duplicate(index: int, repeated: str) -> Violation:
    return Violation(index, "duplicate-id", f"the id {repeated} is used twice")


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
