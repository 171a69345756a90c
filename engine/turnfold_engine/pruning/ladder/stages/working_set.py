"""Spends part of the target on excerpts of the tool items that the other stages removed."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import Literal, NamedTuple, TypeAlias

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Line, Note
from turnfold_engine.history.conventions import Conventions, arguments, has_failed
from turnfold_engine.history.history import History
from turnfold_engine.history.message import visible_text
from turnfold_engine.history.names import Names
from turnfold_engine.model_text import wording
from turnfold_engine.plans.archive import original
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.ties import can_precede
from turnfold_engine.pruning.ladder.stage import StageContext

SourceKind: TypeAlias = Literal["read", "written", "command", "output", "error"]
_GUTTER = re.compile(r"\s*(\d+)(?:→|\t|[:|] ?)")
_REPLACED_ARGUMENT = re.compile(r"old|search|find", re.IGNORECASE)
_PRINTS_A_FILE = re.compile(r"\b(?:cat|sed|head|tail|nl|git show)\b[^|;&]*\.\w{1,4}\b")
_WRITES = re.compile(
    r"(?:sed|perl) -\w*i|(?<![-=\d>])>>? ?[\w./~\"'$-]+\.\w|tee |mv |cp |rm |apply_patch|git (?:apply|checkout|restore)"
    r"|write_text|writeFile|--(?:fix|write)"
)
_TARGET_READ_CHARS = 500
_PIECE_LINES = 12
_LEAST_PIECE_LINES = 5
_MOST_LINE_CHARS = 240
_MOST_SOURCE_CHARS = 100_000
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
_TARGET_CHARS = 160
_INDEX_SHARE = 0.15
_NOTE_TOKENS = 60
_LEAST_BUDGET = 200


class Source(NamedTuple):
    """A tool call's input or its result."""

    position: int
    kind: SourceKind
    call: Part
    target: str
    files: list[str]  # the names of those in its target
    age: int  # in turns
    density: float  # tokens for each character

    @property
    def topic(self) -> str:
        """The heading that its excerpts appear under. Several sources may share one."""
        return self.call.name if self.kind == "command" else self.target or self.call.name


def source_at(draft: Draft, position: int, names: Names) -> Source | None:
    """None for what is not worth keeping in part: skills, todo lists, and the input of a failed edit."""
    history = draft.history
    number = history.turn_at(position)
    tool = next((each for each in history.turns[number].tools if position in each[:2]), None)
    if tool is None or tool.call is None or tool.result is None:
        return None
    call, failed = history.parts[tool.call], has_failed(history.parts[tool.result])
    does, target = draft.conventions.kind(call), draft.conventions.target(call)
    kind: SourceKind | None
    if does not in ("read", "edit", "run", "other"):
        kind = None
    elif position == tool.call:
        kind = "command" if does == "run" else "written" if does == "edit" and not failed else None
    elif does == "edit" or wording.is_stub(history.parts[position].text):
        kind = None
    elif failed:
        kind = "error"
    else:
        kind = "read" if does == "read" or _PRINTS_A_FILE.search(target[:_TARGET_READ_CHARS]) else "output"
    files = [name for name in names.within(target[:_TARGET_READ_CHARS]) if "." in name]
    density = history.tokens[position] / (len(history.parts[position].text) + 1)
    return kind and Source(position, kind, call, target, files, len(history.turns) - 1 - number, density)


def source_text(draft: Draft, source: Source) -> str:
    part = draft.history.parts[source.position]
    if part.kind is Kind.RESULT:
        return part.text
    if source.kind == "command":
        return source.target
    return "\n".join(text for name, text in _texts(part.input) if text != source.target and not _is_replaced(name))


def may_write(command: str) -> bool:
    """Whether a command may change the files that it names. A false alarm only marks an excerpt as old."""
    return bool(_WRITES.search(command))


def replaced_lines(call: Part) -> set[str]:
    """The lines that an edit took out of its file."""
    old, new = set[str](), set[str]()
    for name, text in _texts(call.input):
        is_patch = not arguments(call) or "patch" in name.lower()
        for line in text.splitlines():
            if is_patch:
                (old if line.startswith("-") else new).add(line[1:].strip())
            else:
                (old if _is_replaced(name) else new).add(line.strip())
    return old - new


def pieces(draft: Draft, source: Source) -> Iterator[Line]:
    """Runs of whole lines, cut at a blank one where possible. A piece's subject is the number of its first line."""
    lines = source_text(draft, source)[:_MOST_SOURCE_CHARS].splitlines()
    offset = arguments(source.call).get(draft.conventions.of(source.call).offset)
    first = offset if source.kind == "read" and isinstance(offset, int) and offset > 0 else 1
    numbers: Sequence[int | str] = range(first, first + len(lines))
    if source.kind == "read" and _is_numbered(lines):
        gutters = list(map(_GUTTER.match, lines))
        numbers = [gutter[1][:9] if gutter else number for gutter, number in zip(gutters, numbers, strict=True)]
        lines = [line[gutter.end() :] if gutter else line for gutter, line in zip(gutters, lines, strict=True)]
    lines = [line if len(line) <= _MOST_LINE_CHARS else f"{line[:_MOST_LINE_CHARS]}…" for line in lines]
    start = 0
    while held := lines[start : start + _PIECE_LINES]:
        if "" in held[_LEAST_PIECE_LINES - 1 :]:
            del held[held.index("", _LEAST_PIECE_LINES - 1) + 1 :]
        yield Line(source.position, "excerpt", "\n".join(held), str(numbers[start]))
        start += len(held)


def _is_numbered(lines: list[str]) -> bool:
    sample = lines[:: len(lines) // _PIECE_LINES + 1]
    return sum(map(bool, map(_GUTTER.match, sample))) * 2 > len(sample)


def _is_replaced(argument: str) -> bool:
    return bool(_REPLACED_ARGUMENT.match(argument))


def _texts(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key in sorted(value):
            yield from _texts(value[key], key)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, name)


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


def working_set_note(
    draft: Draft, position: int, lines: Sequence[Line], sources: Mapping[int, Source], edited_at: Mapping[str, int]
) -> Note:
    """`edited_at` has the position of the latest edit to each file, by its name."""
    ordered = sorted(lines, key=lambda line: (line.position, int(line.subject or 0)))
    topics: dict[str, list[str]] = {}
    index: dict[str, list[str]] = {}
    for at, group in groupby(ordered, attrgetter("position")):
        source, own = sources[at], list(group)
        handle = original(draft.history.parts[at]).handle
        if pieces := [line for line in own if line.section == "excerpt"]:
            is_stale = source.kind != "command" and any(edited_at.get(file, 0) > at for file in source.files)
            heading = wording.excerpt_heading(source.kind, handle, is_stale=is_stale)
            topics.setdefault(source.topic, []).extend([heading, *_with_gaps(pieces)])
        if names := [line.text for line in own if line.section == "name"]:
            index.setdefault(source.topic, []).append(f"{handle}: {' '.join(names)}")
    excerpts = [wording.excerpts(wording.quoted(topic, _TARGET_CHARS), texts) for topic, texts in topics.items()]
    names = [f"{wording.quoted(topic, _TARGET_CHARS)} {'; '.join(found)}" for topic, found in index.items()]
    return Note("working-set", position, position, "", wording.working_set(excerpts, names), tuple(ordered))


def _with_gaps(pieces: Sequence[Line]) -> Iterator[str]:
    following = 1
    for piece in pieces:
        if (first := int(piece.subject)) != following:
            yield wording.gap(first)
        yield wording.escape_marks(piece.text)
        following = first + piece.text.count("\n") + 1


def keep_working_set(context: StageContext) -> None:
    draft, limits, history = context.draft, context.limits, context.draft.history
    budget = limits.excerpts - _NOTE_TOKENS
    position = _place(draft, limits.working)
    if budget < _LEAST_BUDGET or position is None:
        return
    names = Names()
    sources, candidates = _candidates(context, names)
    edited_at, replaced = _edits(draft, min(sources, default=len(history.parts)), names)
    mentions = mention_scores(history, draft.conventions, names)
    chooser = Chooser(candidates, sources, mentions, names, history.reader.tokenizer.count)

    shown = "\n".join(_lasting_texts(draft, position))
    # Tokens beyond the target force the model's replies to be summarised, so only excerpts in use may take them.
    most, free = (int(tokens * (1 - _INDEX_SHARE)) for tokens in (budget, limits.target - draft.size - _NOTE_TOKENS))
    chosen, spent = chooser.excerpts(significant_lines(shown) | replaced, most, free)
    known = set(names.within("\n".join([shown, *(line.text for line in chosen)])))
    chosen += chooser.names(known, int(min(most, max(free, spent)) * _INDEX_SHARE / (1 - _INDEX_SHARE)))

    while chosen:
        note = working_set_note(draft, position, chosen, sources, edited_at)
        if (tokens := draft.notes_tokens([note])) <= limits.excerpts:
            draft.replace_notes([], [note])
            return
        chosen = chosen[: len(chosen) * limits.excerpts // tokens - 1]


def _place(draft: Draft, working: int) -> int | None:
    """The position for the working set's note: just before the newest steps, and after every other note."""
    history = draft.history
    settled = history.turn_at(draft.notes[-1].end) if draft.notes else 1
    numbers = range(max(working, settled), settled - 1, -1)
    return next((history.turn_start(n) for n in numbers if n < len(history.turns) and can_precede(history, n)), None)


def _candidates(context: StageContext, names: Names) -> tuple[dict[int, Source], list[Line]]:
    """Candidates come only from what the view showed until now, so nothing that was removed earlier comes back."""
    draft, before = context.draft, context.before
    lines = [line for note in before.notes if note.kind == "working-set" for line in note.lines]
    sources = {at: source for at in {line.position for line in lines} if (source := source_at(draft, at, names))}
    lines = [line for line in lines if line.position in sources and line.position in draft.edits]
    allowance = context.limits.fit  # of a long unseen history, only the newest part is searched
    for at in sorted(draft.edits.keys() - before.edits.keys(), reverse=True):
        if allowance > 0 and (source := source_at(draft, at, names)):
            sources[at] = source
            lines += pieces(draft, source)
            allowance -= draft.history.tokens[at]
    return sources, sorted(lines, key=lambda line: line.position)


def _edits(draft: Draft, start: int, names: Names) -> tuple[dict[str, int], set[str]]:
    """From a position on: where each file was last edited, and the lines that edits took out."""
    history, edited_at, replaced = draft.history, dict[str, int](), set[str]()
    for turn in history.turns[history.turn_at(start) :]:
        for call, result, _ in turn.tools:
            if call is None:
                continue
            part = history.parts[call]
            does = draft.conventions.kind(part)
            if does == "run" and may_write(command := draft.conventions.target(part)):
                edited_at |= dict.fromkeys(names.within(command), call)
            elif does == "edit" and (result is None or not has_failed(history.parts[result])):
                edited_at |= dict.fromkeys(names.within(draft.conventions.target(part)), call)
                replaced |= replaced_lines(part)
    return edited_at, replaced


def _lasting_texts(draft: Draft, position: int) -> Iterator[str]:
    """What the view will show even if the steps before a position are summarised."""
    for turn in draft.history.turns:
        for at in turn.positions:
            if at >= position or turn.role != "step" or at in draft.protected:
                yield draft.edits[at].text if at in draft.edits else visible_text(draft.history.parts[at])
