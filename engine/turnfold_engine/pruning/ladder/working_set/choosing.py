"""Picks the excerpts and names most likely to be needed again, for their size."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from turnfold_engine.base.plan import Line
from turnfold_engine.pruning.ladder.working_set.names import Names
from turnfold_engine.pruning.ladder.working_set.sources import Source, SourceKind

# How likely a line of each kind is to be quoted or written again, relative to a line of a file that was read.
_PRIOR: dict[SourceKind, float] = {"read": 1, "written": 2, "command": 2, "error": 0.3, "output": 0.2}
_FADE_TURNS = 60
_COLD_NAME = 0.05
_LEAST_LINE_CHARS = 16
_LEAST_PIECE_TOKENS = 40  # with less left than this, looking further seldom finds a piece that fits
# What the marks around an excerpt or a name weigh.
_TOPIC_TOKENS = 35
_HEADING_TOKENS = 14
_GAP_TOKENS = 6
_HANDLE_TOKENS = 8


def substance(text: str) -> set[str]:
    """The lines that say something, without their indentation or a patch's signs."""
    return {line for raw in text.splitlines() if len(line := raw.lstrip("+- \t").rstrip()) >= _LEAST_LINE_CHARS}


class Chooser:
    def __init__(
        self,
        candidates: Sequence[Line],
        sources: Mapping[int, Source],
        heat: Mapping[str, float],
        names: Names,
        count: Callable[[str], int],
    ) -> None:
        self._candidates, self._sources, self._heat, self._count = candidates, sources, heat, count
        self._names = [names.within(line.text) for line in candidates]
        self._interest = {at: _interest(source, heat) for at, source in sources.items()}

    def excerpts(self, known: set[str], budget: int, free: int) -> tuple[list[Line], int]:
        """Greedy by worth for each token, with the tokens spent. Past `free` tokens, it takes only pieces in use.

        A line that is `known`, or has been chosen, is worth nothing again.
        """
        spent = 0
        queue = self._ranked(known)
        chosen, known, headed, topics = [], set[str](), set[int](), set[str]()
        while queue and budget - spent > _LEAST_PIECE_TOKENS:
            _, order, worth, lines = heapq.heappop(queue)
            if len(fresh := lines - known) < len(lines):
                if fresh:
                    heapq.heappush(queue, (-worth * len(fresh), order, worth, fresh))
                continue
            piece = self._candidates[-order]
            topic = self._sources[piece.position].topic
            cost = (
                _GAP_TOKENS + _HEADING_TOKENS * (piece.position not in headed) + _TOPIC_TOKENS * (topic not in topics)
            )
            left = (budget if self._is_in_use(-order) else min(budget, free)) - spent
            if cost < left and (cost := cost + self._count(piece.text)) <= left:
                chosen.append(piece)
                known |= lines
                headed.add(piece.position)
                topics.add(topic)
                spent += cost
        return chosen, spent

    def names(self, known: set[str], budget: int) -> list[Line]:
        """Names that the view would otherwise lose, each under the source that is most likely to be wanted for it."""
        found: defaultdict[str, list[int]] = defaultdict(list)
        for line, own in zip(self._candidates, self._names, strict=True):
            for name in own:
                if name not in known:
                    found[name].append(line.position)

        def worth(name: str) -> float:
            interest = sum(map(self._interest.__getitem__, found[name]))
            return (_COLD_NAME * math.sqrt(interest) + self._heat.get(name, 0)) / (4 + len(name) / 4)

        chosen, headed, topics = [], set[int](), set[str]()
        for name in sorted(found, key=worth, reverse=True):
            position = max(found[name], key=lambda at: (at in headed, self._interest[at]))
            topic = self._sources[position].topic
            marks = _HANDLE_TOKENS * (position not in headed) + _TOPIC_TOKENS * (topic not in topics)
            if (budget := budget - self._count(name) - 1 - marks) < 0:
                break
            chosen.append(Line(position, "name", name))
            headed.add(position)
            topics.add(topic)
        return chosen

    def _is_in_use(self, number: int) -> bool:
        """Whether the agent or the user has lately named something in a piece."""
        return any(name in self._heat for name in self._names[number])

    def _ranked(self, known: set[str]) -> list[tuple[float, int, float, set[str]]]:
        """A heap of each piece's rank, its number, the worth of one of its lines, and its new lines."""
        # A name that is everywhere says little about any one place.
        spread = Counter(chain.from_iterable(self._names))
        pull = {name: math.sqrt(self._heat.get(name, 0) / times) for name, times in spread.items()}
        queue = []
        for number, (piece, own) in enumerate(zip(self._candidates, self._names, strict=True)):
            if piece.section == "excerpt" and (lines := substance(piece.text) - known):
                mentioned = sum(map(pull.__getitem__, own)) / math.sqrt(len(own) + 1)
                tokens = len(piece.text) * self._sources[piece.position].density + _GAP_TOKENS
                worth = self._interest[piece.position] * (1 + mentioned) / tokens
                queue.append((-worth * len(lines), -number, worth, lines))
        heapq.heapify(queue)
        return queue


def _interest(source: Source, heat: Mapping[str, float]) -> float:
    file_heat = max((heat.get(name, 0) for name in source.files), default=0)
    return _PRIOR[source.kind] * (1 + math.sqrt(file_heat)) / (1 + source.age / _FADE_TURNS)
