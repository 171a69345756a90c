"""Picks the excerpts and names most likely to be needed again, for their size."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line
from turnfold_engine.history.conventions import Conventions
from turnfold_engine.history.history import History
from turnfold_engine.history.message import visible_text
from turnfold_engine.pruning.ladder.working_set.names import Names
from turnfold_engine.pruning.ladder.working_set.sources import Source, SourceKind

# How likely a line of each kind is to be quoted or written again, relative to a line of a file that was read.
_PRIOR: dict[SourceKind, float] = {"read": 1, "written": 2, "command": 2, "error": 0.3, "output": 0.2}
_SOURCE_FADE_TURNS = 60
_MENTION_FADE_TURNS = 10
_SPOKEN = (Kind.CALL, Kind.REPLY, Kind.REASONING, Kind.PROSE)
_READ_CHARS = 20_000
_TURNS_READ = 200
_EDIT_SCORE = 2
_UNMENTIONED_SCORE = 0.05
_LEAST_LINE_CHARS = 16
_LEAST_PIECE_TOKENS = 40  # with less left than this, looking further seldom finds a piece that fits
# The tokens that the markup around an excerpt or a name takes.
_TOPIC_TOKENS = 35
_HEADING_TOKENS = 14
_GAP_TOKENS = 6
_HANDLE_TOKENS = 8


def mention_scores(history: History, conventions: Conventions, names: Names) -> dict[str, float]:
    """Scores each name by how often and how recently the agent or the user mentioned it. Tool output is ignored."""
    mentions: defaultdict[str, float] = defaultdict(float)
    for age, turn in enumerate(reversed(history.turns[-_TURNS_READ:])):
        for part in history.parts[turn.start : turn.end]:
            if part.kind in _SPOKEN:
                is_edit = part.kind is Kind.CALL and conventions.kind(part) == "edit"
                score = (_EDIT_SCORE if is_edit else 1) / (1 + age / _MENTION_FADE_TURNS)
                for name in names.within(visible_text(part)[:_READ_CHARS]):
                    mentions[name] += score
    return mentions


def significant_lines(text: str) -> set[str]:
    """The lines that are long enough to matter, without their indentation or a patch's signs."""
    return {line for raw in text.splitlines() if len(line := raw.lstrip("+- \t").rstrip()) >= _LEAST_LINE_CHARS}


class Chooser:
    def __init__(
        self,
        candidates: Sequence[Line],
        sources: Mapping[int, Source],
        mentions: Mapping[str, float],
        names: Names,
        count: Callable[[str], int],
    ) -> None:
        self._candidates, self._sources, self._mentions, self._count = candidates, sources, mentions, count
        self._names = [names.within(line.text) for line in candidates]
        self._interest = {at: _interest(source, mentions) for at, source in sources.items()}

    def excerpts(self, known: set[str], budget: int, free: int) -> tuple[list[Line], int]:
        """Picks greedily by worth per token, and returns the tokens spent. Past `free`, it takes only pieces in use.

        A line that is `known`, or has already been chosen, adds nothing to a piece's worth.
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
            cost = _GAP_TOKENS if piece.position in headed else _GAP_TOKENS + _HEADING_TOKENS
            cost += 0 if topic in topics else _TOPIC_TOKENS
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
            return (_UNMENTIONED_SCORE * math.sqrt(interest) + self._mentions.get(name, 0)) / (4 + len(name) / 4)

        chosen, headed, topics = [], set[int](), set[str]()
        for name in sorted(found, key=worth, reverse=True):
            position = max(found[name], key=lambda at: (at in headed, self._interest[at]))
            topic = self._sources[position].topic
            marks = (0 if position in headed else _HANDLE_TOKENS) + (0 if topic in topics else _TOPIC_TOKENS)
            if (budget := budget - self._count(name) - 1 - marks) < 0:
                break
            chosen.append(Line(position, "name", name))
            headed.add(position)
            topics.add(topic)
        return chosen

    def _is_in_use(self, number: int) -> bool:
        """Whether the agent or the user has lately named something in a piece."""
        return any(name in self._mentions for name in self._names[number])

    def _ranked(self, known: set[str]) -> list[tuple[float, int, float, set[str]]]:
        """A heap of each piece's rank, its number, the worth of one of its lines, and its new lines."""
        # A name that is everywhere says little about any one place.
        spread = Counter(chain.from_iterable(self._names))
        pull = {name: math.sqrt(self._mentions.get(name, 0) / times) for name, times in spread.items()}
        queue = []
        for number, (piece, own) in enumerate(zip(self._candidates, self._names, strict=True)):
            if piece.section == "excerpt" and (lines := significant_lines(piece.text) - known):
                mentioned = sum(map(pull.__getitem__, own)) / math.sqrt(len(own) + 1)
                tokens = len(piece.text) * self._sources[piece.position].density + _GAP_TOKENS
                worth = self._interest[piece.position] * (1 + mentioned) / tokens
                queue.append((-worth * len(lines), -number, worth, lines))
        heapq.heapify(queue)
        return queue


def _interest(source: Source, mentions: Mapping[str, float]) -> float:
    file_mentions = max((mentions.get(name, 0) for name in source.files), default=0)
    return _PRIOR[source.kind] * (1 + math.sqrt(file_mentions)) / (1 + source.age / _SOURCE_FADE_TURNS)
