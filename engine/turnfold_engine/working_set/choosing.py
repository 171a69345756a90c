"""Picks the excerpts and names most likely to be needed again, for their size."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from turnfold_engine.plans.plan import Line
from turnfold_engine.working_set.attention import names_in
from turnfold_engine.working_set.sources import Source, SourceKind

# How likely a line of each kind is to be quoted or written again, relative to a line of a file that was read.
_PRIOR: dict[SourceKind, float] = {"read": 1, "written": 2, "command": 2, "error": 0.3, "output": 0.2}
_FADE_TURNS = 60
_COLD_FILE = 1
_COLD_PIECE = 1
_COLD_NAME = 0.05
_LEAST_LINE_CHARS = 16
_TOPIC_TOKENS = 35
_HEADING_TOKENS = 14
_GAP_TOKENS = 6
_HANDLE_TOKENS = 8


def substance(text: str) -> set[str]:
    """The lines that say something, without their indentation or a patch's signs."""
    return {line for raw in text.splitlines() if len(line := raw.lstrip("+- \t").rstrip()) >= _LEAST_LINE_CHARS}


def choose_excerpts(
    candidates: Sequence[Line],
    sources: Mapping[int, Source],
    heat: Mapping[str, float],
    known: set[str],
    count: Callable[[str], int],
    budget: int,
) -> list[Line]:
    """Greedy by worth for each token. A line that is `known`, or has been chosen, is worth nothing a second time."""
    names = [names_in(piece.text) for piece in candidates]
    spread = Counter(name for own in names for name in own)
    interest = {at: _interest(source, heat) for at, source in sources.items()}
    queue = []
    for number, (piece, own) in enumerate(zip(candidates, names, strict=True)):
        if lines := substance(piece.text) - known:
            # A name that is everywhere says little about any one place.
            mentioned = sum(math.sqrt(heat.get(name, 0) / spread[name]) for name in own) / math.sqrt(len(own) + 1)
            tokens = count(piece.text) + _GAP_TOKENS
            worth = interest[piece.position] * (_COLD_PIECE + mentioned) / tokens
            queue.append((-worth * len(lines), -number, worth, tokens, lines))
    heapq.heapify(queue)

    chosen, known, headed, topics = [], set[str](), set[int](), set[str]()
    while queue and budget > _HEADING_TOKENS:
        _, order, worth, tokens, lines = heapq.heappop(queue)
        piece = candidates[-order]
        topic = sources[piece.position].topic
        cost = tokens + _HEADING_TOKENS * (piece.position not in headed) + _TOPIC_TOKENS * (topic not in topics)
        if len(fresh := lines - known) < len(lines):
            if fresh:
                heapq.heappush(queue, (-worth * len(fresh), order, worth, tokens, fresh))
        elif cost <= budget:
            chosen.append(piece)
            known |= lines
            headed.add(piece.position)
            topics.add(topic)
            budget -= cost
    return chosen


def choose_names(
    candidates: Sequence[Line],
    sources: Mapping[int, Source],
    heat: Mapping[str, float],
    known: set[str],
    count: Callable[[str], int],
    budget: int,
) -> list[Line]:
    """Names that the view would otherwise lose, each under the source that is most likely to be wanted for it."""
    interest = {at: _interest(source, heat) for at, source in sources.items()}
    found: dict[str, list[int]] = {}
    for piece in candidates:
        for name in names_in(piece.text):
            if name not in known:
                found.setdefault(name, []).append(piece.position)

    def worth(name: str) -> float:
        return (_COLD_NAME * math.sqrt(sum(interest[at] for at in found[name])) + heat.get(name, 0)) / (
            4 + len(name) / 4
        )

    chosen, headed, topics = [], set[int](), set[str]()
    for name in sorted(found, key=worth, reverse=True):
        position = max(found[name], key=lambda at: (at in headed, interest[at]))
        topic = sources[position].topic
        budget -= count(name) + 1 + _HANDLE_TOKENS * (position not in headed) + _TOPIC_TOKENS * (topic not in topics)
        if budget < 0:
            break
        chosen.append(Line(position, "name", name))
        headed.add(position)
        topics.add(topic)
    return chosen


def _interest(source: Source, heat: Mapping[str, float]) -> float:
    file_heat = max((heat.get(name, 0) for name in source.files), default=0)
    return _PRIOR[source.kind] * (_COLD_FILE + math.sqrt(file_heat)) / (1 + source.age / _FADE_TURNS)
