"""Cuts files, long commands and long outputs into pieces, and says what each is worth."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

from turnfold_engine.base.credentials import mask
from turnfold_engine.history.facts import Fact
from turnfold_engine.history.message import visible_text
from turnfold_engine.history.names import paths_in
from turnfold_engine.model_text import note_text, wording
from turnfold_engine.model_text.note_text import Entry, Rank, Stretch
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.ladder.attention import Attention
from turnfold_engine.pruning.ladder.known_files import KnownFile, Run
from turnfold_engine.pruning.ladder.selection import Option, Tier, Topic
from turnfold_engine.pruning.ladder.tuning import TUNING

_CODE_LINES, _OUTPUT_LINES = range(5, 13), range(2, 6)  # A piece ends at a blank line, if it has one in this range.
_MOST_LINE_CHARS = 1000
_MOST_LINES = 4000
_LEAST_LINE_CHARS = 16  # A shorter line, such as a closing brace, says nothing alone.
_OPENING_LINES = 20  # Most changes to a file also change its imports.
_CHARS_PER_TOKEN = 3.6
_FILE_TOKENS = 25  # for the tags around a file
_MOST_CALLS = 200
_LISTING = re.compile(r"\n(?:@@ -| *+\d++[\t:-][\t ])")  # A diff, or numbered lines of code.

_Writer: TypeAlias = Callable[[str, str], Entry]


class _Piece(NamedTuple):
    run: Run
    start: int
    lines: list[str]
    tokens: int
    names: set[str]
    worth: float  # before its names are counted


class Pieces:
    """Give it the sources that matter most first, since a line is worth something only where it is first met."""

    def __init__(self, attention: Attention, draft: Draft, fade: Callable[[int, float], float]) -> None:
        """`draft` has what the view shows anyway. `fade` gives the worth that is left to what a position showed."""
        self._attention, self._fade, history = attention, fade, draft.history
        turns = (history.turns[number] for number in draft.turns_shown(draft.first_turn, len(history.turns)))
        shown = "\n".join(
            draft.text_at(at) if at in draft.edits else visible_text(history.parts[at])
            for turn in turns
            for at in turn.positions
        )
        self._lines = _bare(shown.split("\n"))
        self._doubted: set[str] = set()  # A doubtful copy of a line takes nothing from the worth of a sure one.
        self._names = attention.names.within(shown)
        facts = draft.work.facts[-_MOST_CALLS:]
        self._replaced = {
            line: fact.position
            for fact in facts
            for change in fact.changes
            for line in _bare(set((change.old or "").split("\n")).difference(change.new.split("\n")))
        }
        scripts = (fact.script for fact in facts if fact.commands)
        typed = Counter(chain.from_iterable(_bare(script.split("\n")) for script in scripts))
        self._habits = {line for line, count in typed.items() if count > 1}
        self._topics: list[tuple[Topic, Tier, list[_Piece]]] = []
        self.tokens = 0

    def add_file(self, file: KnownFile, position: int, tier: Tier) -> None:
        interest = 1 + self._attention.of_file(file.path)

        def worth(run: Run, start: int, lines: list[str]) -> float:
            telling = [line for line in lines if len(line) >= _LEAST_LINE_CHARS] or lines
            is_opening = run.first == 1 and start < _OPENING_LINES
            factor = TUNING.written if is_opening or not file.written.isdisjoint(telling) else 1
            seen = max(file.seen.get(line, 0) for line in telling)
            return interest * factor * math.pow(self._fade(seen, 1) * self._fade(position, 1), TUNING.code_fade)

        for is_doubtful in (False, True):
            runs = [run for run in file.runs if run.is_doubtful == is_doubtful]
            runs.sort(key=lambda run: run.first or run.near)
            if (pieces := list(self._cut(runs, _CODE_LINES, worth))) and wording.escape_marks(file.path) == file.path:
                write = _file_writer(file.path, position, pieces, is_doubtful)
                topic = Topic(write, _FILE_TOKENS + len(file.path) // 3, is_nested=False)
                self._topics.append((topic, tier, pieces))

    def add_call(self, fact: Fact, topic: Topic, write: _Writer, *, has_script: bool, output: list[str]) -> None:
        """Adds pieces to a topic whose own key is negative. `write` is given those of the script and of the output."""
        fade, lasting = self._fade(fact.position, 1), self._fade(fact.position, TUNING.line_life)

        def script_worth(_: Run, __: int, lines: list[str]) -> float:
            """What the agent has typed twice, such as a commit's trailer, it is likely to type again."""
            habits = self._habits & _bare(lines)
            self._habits -= habits  # The newest copy is enough.
            return TUNING.script * lasting if habits else TUNING.hint * fade**2

        plain = code = TUNING.output * (1 + TUNING.short_output / (len(fact.output) or 1)) * fade
        if is_code := bool(output and _LISTING.search(fact.output)):
            interest = 1 + max(map(self._attention.of_file, paths_in(fact.source.target)), default=0)
            code = TUNING.written * interest * math.pow(fade, 2 * TUNING.code_fade)

        def output_worth(_: Run, __: int, lines: list[str]) -> float:
            if is_code and any(self._replaced.get(line, 0) > fact.position for line in _bare(lines)):
                return 0  # Code that has been edited since would mislead.
            is_changed = is_code and any(line.startswith(("+", "-")) for line in lines)
            return max(plain, code * (TUNING.written if is_changed else 1))

        typed = list(
            self._cut([Run(1, fact.script.split("\n"), True)] if has_script else [], _CODE_LINES, script_worth)
        )
        whole = Run(1, output, True)
        pieces = [*typed, *self._cut([whole], _CODE_LINES if is_code else _OUTPUT_LINES, output_worth)]

        def written(keys: list[int]) -> Entry:
            script = [pieces[key] for key in keys if 0 <= key < len(typed)]
            return write(_quoted(script), _quoted([pieces[key] for key in keys if key >= len(typed)]))

        topic.write = written
        self._topics.append((topic, Tier.ORDINARY, pieces))

    def _cut(
        self, runs: Sequence[Run], sizes: range, worth: Callable[[Run, int, list[str]], float]
    ) -> Iterator[_Piece]:
        for run in runs:
            lines, start = run.lines, 0
            while start < _MOST_LINES and (held := lines[start : start + sizes.stop - 1]):
                held = held[: held.index("", sizes.start - 1) + 1] if "" in held[sizes.start - 1 :] else held
                text = "\n".join(held)
                bare = _bare(held)
                met = self._doubted if run.is_doubtful else self._lines
                fresh = (len(bare - self._lines - met) + 0.1) / (len(bare) + 0.1) if bare else 0.5
                met |= bare
                tokens = int(len(text.encode()) / _CHARS_PER_TOKEN) + 2
                self.tokens += tokens
                if len(text) < _MOST_LINE_CHARS * len(held):
                    names = self._attention.names.within(text)
                    yield _Piece(run, start, held, tokens, names, fresh * worth(run, start, held))
                start += len(held)

    def options(self) -> Iterator[Option]:
        """A piece gains from each name in it that is in use, the more so the fewer pieces have that name."""
        mentions = self._attention.mentions
        spread = Counter(chain.from_iterable(piece.names for *_, pieces in self._topics for piece in pieces))
        pull = {name: math.sqrt(mentions[name] / spread[name]) for name in mentions.keys() & spread.keys()}
        for topic, tier, pieces in self._topics:
            worths = []
            for piece in pieces:
                named = math.fsum(map(pull.__getitem__, pull.keys() & piece.names)) / math.sqrt(len(piece.names) + 1)
                novel = len(piece.names - self._names)
                self._names |= piece.names
                worths.append(piece.worth * (1 + named) * (len(piece.lines) + novel) * 10 / (piece.tokens + 10))
            for order in (range(1, len(pieces)), range(len(pieces) - 2, -1, -1)):
                for at in order:
                    if pieces[at].worth and pieces[at].run is pieces[at - order.step].run:
                        worths[at] = max(worths[at], TUNING.neighbour * worths[at - order.step])
            for key, (piece, worth) in enumerate(zip(pieces, worths, strict=True)):
                if tier or worth >= TUNING.least:
                    yield Option(tier, -key if tier else worth, piece.tokens, topic, key)


def _bare(lines: Iterable[str]) -> set[str]:
    """Those that say something alone, less any indentation, line number or diff's sign."""
    return {bare for line in lines if len(bare := line.lstrip(" \t0123456789:+-")) >= _LEAST_LINE_CHARS}


def _file_writer(path: str, position: int, pieces: list[_Piece], is_doubtful: bool) -> Callable[[list[int]], Entry]:
    def write(keys: list[int]) -> Entry:
        stretches, reach_end = _stretches([pieces[key] for key in keys])
        text = note_text.file_excerpts(path, stretches, reach_end=reach_end, is_doubtful=is_doubtful)
        return Entry(position, Rank.FILE, text if stretches else "")

    return write


def _quoted(pieces: list[_Piece]) -> str:
    stretches, reach_end = _stretches(pieces)
    text = note_text.with_gaps(stretches, reach_end=reach_end, is_numbered=False)
    return wording.block(text, is_apart=True) if stretches else ""


def _stretches(pieces: list[_Piece]) -> tuple[list[Stretch], bool]:
    """Joins neighbours, and says whether the last reaches the end. A line that cannot be shown exactly is a gap."""
    found: list[tuple[int | None, list[str]]] = []
    run, safe, following = None, [], -1
    for piece in pieces:
        if piece.run is not run:
            run, following = piece.run, -1
            safe = wording.escape_marks(mask(run.text)).split("\n")
        for number, line in enumerate(piece.lines, piece.start):
            if line == safe[number] and len(line) <= _MOST_LINE_CHARS and not note_text.is_gap(line):
                if number != following:
                    is_placed = run.first is not None and (number == 0 or run.is_counted)
                    found.append((number + (run.first or 0) if is_placed else None, []))
                found[-1][1].append(line)
                following = number + 1
    reach_end = bool(run and run.reaches_end and following == len(run.lines))
    joined = [Stretch(None if at and first == 1 else first, "\n".join(own)) for at, (first, own) in enumerate(found)]
    return joined, reach_end
