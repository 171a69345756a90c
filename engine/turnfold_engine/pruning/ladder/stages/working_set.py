"""Spends part of the target on the code and other output that the agent is still using, but whose steps were pruned.

1. `_gather` collects the earlier working set and the tool items that this plan removes, with edits applied to files.
2. `_Attention` scores the names that the agent and the user have lately mentioned.
3. `_choose` takes pieces by their worth for each token, and `_note` writes them out by file.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Line, Note
from turnfold_engine.history.file_changes import Reading, changes_of, may_write, reading_of
from turnfold_engine.history.message import visible_text
from turnfold_engine.history.names import Names, paths_in
from turnfold_engine.history.outcomes import has_failed, names_an_error, outcome_of, output_lines
from turnfold_engine.history.turns import Tool
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.lines import SHORT_RESULT_CHARS, first_call, is_check
from turnfold_engine.pruning.edits.ties import can_precede
from turnfold_engine.pruning.ladder.known_files import (
    LEAST_LINE_CHARS,
    UNPLACED,
    KnownFiles,
    Row,
    file_name,
    is_same_file,
    removed_lines,
)
from turnfold_engine.pruning.ladder.stage import StageContext

_PIECE_LINES = 12
_LEAST_PIECE_LINES = 5
_OUTPUT_PIECE_LINES = 4
_MOST_LINE_CHARS = 500
_MOST_SOURCE_LINES = 2000
_COMMAND_CHARS = 160
_PREFIX = re.compile(r"[^\s:]{0,300}?[:-]?\d{1,9}[:\t→-]|[+-]")  # What a search or a diff puts before a file's line.

# How likely a line of each kind is to be needed again, relative to a line of a file that was read.
_WRITTEN_WORTH = 2.0
_NEIGHBOUR_WORTH = 2.0  # For a piece next to one that is kept, since an edit needs unbroken lines.
_ERROR_WORTH = 0.3
_OUTPUT_WORTH = 0.2
_SOURCE_FADE_TURNS = 60
_MENTION_FADE_TURNS = 10
_FOCUS_TOKENS = 1500  # A line of a read that is much longer than this was less likely to be what the agent wanted.
_EDIT_SCORE = 2
_NAME_WORTH = 1.0  # A name that the view would otherwise lose is worth this many lines.
_SPOKEN = (Kind.CALL, Kind.REPLY, Kind.REASONING, Kind.PROSE)
_READ_CHARS = 20_000
_TURNS_READ = 200

# The tokens that the markup around a note, a topic and a piece takes.
_NOTE_TOKENS = 50
_TOPIC_TOKENS = 35
_GAP_TOKENS = 5
_TOPIC_CHARS = 2000  # About how much of a long topic is shown.
_CHARS_PER_TOKEN = 3.5
_LEAST_PIECE_TOKENS = 40  # With less left than this, looking further seldom finds a piece that fits.
_LEAST_BUDGET = 200


class _Piece(NamedTuple):
    """Consecutive lines of a file, or of a result if `path` is empty."""

    path: str
    first: int
    text: str
    position: int

    @property
    def topic(self) -> tuple[str, int]:
        return self.path, 0 if self.path else self.position

    @property
    def end(self) -> int:
        return self.first + self.text.count("\n") + 1

    def adjoins(self, other: "_Piece") -> bool:
        return bool(self.path) and self.path == other.path and (self.end == other.first or other.end == self.first)

    @property
    def line(self) -> Line:
        return Line(self.position, "code" if self.path else "excerpt", self.text, f"{self.first} {self.path}".rstrip())


class _Attention:
    """What the recent turns say about what is in use and what is out of date. Tool output has no say in the first."""

    def __init__(self, draft: Draft, names: Names) -> None:
        self.mentions: defaultdict[str, float] = defaultdict(float)  # By how often and how recently each was named.
        self._paths: defaultdict[str, dict[str, float]] = defaultdict(dict)  # The same for paths, by file name.
        self.removed: dict[str, int] = {}  # The position of the last edit that took each line out of a file.
        self.commands: dict[str, int] = {}  # The position of the last command that may have changed each file.
        history = draft.history
        recent = history.turns[-_TURNS_READ:]
        for age, turn in enumerate(reversed(recent)):
            for part in history.parts[turn.start : turn.end]:
                if part.kind in _SPOKEN:
                    is_edit = part.kind is Kind.CALL and draft.conventions.kind(part) == "edit"
                    score = (_EDIT_SCORE if is_edit else 1) / (1 + age / _MENTION_FADE_TURNS)
                    self._note_mentions(visible_text(part)[:_READ_CHARS], names, score)
        for at, call, result in (item for turn in recent for tool in turn.tools if (item := _item(draft, tool))):
            changes = list(changes_of(draft.conventions, call))
            if changes and not has_failed(result):
                self.removed |= {line: at for change in changes for line in removed_lines(change)}
            elif draft.conventions.kind(call) == "run" and may_write(command := draft.conventions.target(call)):
                self.commands |= dict.fromkeys(paths_in(command[:_READ_CHARS]), at)

    def _note_mentions(self, text: str, names: Names, score: float) -> None:
        for name in names.within(text):
            self.mentions[name] += score
        for path in dict.fromkeys(paths_in(text)):
            namesakes = self._paths[file_name(path)]
            namesakes[path] = namesakes.get(path, 0) + score

    def of_file(self, path: str) -> float:
        """How much a file has been mentioned. A path to another file of the same name does not count."""
        namesakes = self._paths.get(file_name(path), {})
        return sum(score for named, score in namesakes.items() if is_same_file(named, path))

    def last_command_on(self, path: str) -> int:
        return max((at for named, at in self.commands.items() if is_same_file(named, path)), default=0)


def keep_working_set(context: StageContext) -> None:
    draft, limits = context.draft, context.limits
    budget = limits.excerpts - _NOTE_TOKENS
    position = _place(draft, limits.working)
    if budget < _LEAST_BUDGET or position is None:
        return
    names = Names()
    attention = _Attention(draft, names)
    pieces = _gather(context, position, attention)
    chosen = _choose(draft, pieces, attention, names, position, budget, limits.target - draft.size - _NOTE_TOKENS)
    while chosen:
        note = _note(draft, position, chosen, attention)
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


def _item(draft: Draft, tool: Tool) -> tuple[int, Part, Part] | None:
    """The position of an answered call, the call and its result."""
    parts = draft.history.parts
    return None if tool.call is None or tool.result is None else (tool.call, parts[tool.call], parts[tool.result])


def _tool_at(draft: Draft, position: int) -> Tool | None:
    turn = draft.history.turns[draft.history.turn_at(position)]
    return next((tool for tool in turn.tools if position in (tool.call, tool.result)), None)


def _gather(context: StageContext, end: int, attention: _Attention) -> list[_Piece]:
    """Pieces come only from what the view showed until now, so nothing that was removed earlier comes back."""
    draft, before = context.draft, context.before
    files, outputs = KnownFiles(), list[_Piece]()
    for line in (line for note in before.notes if note.kind == "working-set" for line in note.lines):
        first, _, path = line.subject.partition(" ")
        if line.section == "code":
            files.at(path).rows.update(enumerate((Row(x, line.position) for x in line.text.split("\n")), int(first)))
        elif line.section == "excerpt" and line.position in draft.edits:
            outputs.append(_Piece("", int(first), line.text, line.position))

    for tool in _newly_pruned(context):
        if (item := _item(draft, tool)) is None or tool.result is None:
            continue
        at, call, result = item
        is_good = not has_failed(result)
        changes = list(changes_of(draft.conventions, call)) if is_good else []
        for change in changes if at in draft.edits and at not in before.edits else ():
            files.at(change.path).change(change, at)
        kind = draft.conventions.kind(call)
        if (
            tool.result in before.edits
            or wording.is_stub(result.text)
            or kind not in ("read", "run", "search", "poll", "other")
        ):
            continue
        if is_good and (reading := reading_of(draft.conventions, call, result)):
            files.at(reading.path).read(
                Reading(reading.path, reading.first, reading.lines[:_MOST_SOURCE_LINES]), tool.result
            )
        elif len(result.text) > SHORT_RESULT_CHARS and not _is_clean_check(draft, tool, result):
            lines = output_lines(result.text)[:_MOST_SOURCE_LINES]
            outputs += _cut("", 1, [Row(line, tool.result) for line in lines], _OUTPUT_PIECE_LINES)

    code = [
        piece for file in files for first, rows in file.runs() for piece in _cut(file.path, first, rows, _PIECE_LINES)
    ]
    return [rest for piece in (*code, *outputs) for rest in _without_removed(draft, piece, attention, end)]


def _is_clean_check(draft: Draft, tool: Tool, result: Part) -> bool:
    """A pipe can hide a check's exit code, so its output must name no error either."""
    return is_check(draft, first_call(draft, tool)) and not has_failed(result) and not names_an_error(result.text)


def _newly_pruned(context: StageContext) -> list[Tool]:
    """In order. Of a long history that was not seen before, only the newest part is used."""
    draft, allowance = context.draft, context.limits.fit
    tools: dict[Tool, None] = {}
    for at in sorted(draft.edits.keys() - context.before.edits.keys(), reverse=True):
        if allowance <= 0:
            break
        if tool := _tool_at(draft, at):
            tools[tool] = None
            allowance -= draft.history.tokens[at]
    return sorted(tools, key=lambda tool: tool.positions[0])


def _cut(path: str, first: int, rows: Sequence[Row], most: int) -> Iterator[_Piece]:
    """Cuts at a blank line where possible."""
    texts = [row.text if len(row.text) <= _MOST_LINE_CHARS else f"{row.text[:_MOST_LINE_CHARS]}…" for row in rows]
    positions, start = [row.position for row in rows], 0
    while held := texts[start : start + most]:
        count = held.index("", _LEAST_PIECE_LINES - 1) + 1 if "" in held[_LEAST_PIECE_LINES - 1 :] else len(held)
        yield _Piece(path, first + start, "\n".join(held[:count]), max(positions[start : start + count]))
        start += count


def _without_removed(draft: Draft, piece: _Piece, attention: _Attention, end: int) -> Iterator[_Piece]:
    """Splits a piece around the lines that a later edit took out. An edit after position `end` speaks for itself."""

    def is_current(numbered: tuple[int, str]) -> bool:
        line = numbered[1]
        bare = line[found.end() :] if not piece.path and (found := _PREFIX.match(line)) else line
        return not piece.position < attention.removed.get(bare.strip(), 0) < end

    if piece.path and attention.removed.keys().isdisjoint(map(str.strip, piece.text.split("\n"))):
        yield piece
        return
    for is_kept, group in groupby(enumerate(piece.text.split("\n"), piece.first), is_current):
        if is_kept:
            numbers, lines = zip(*group, strict=True)
            yield piece._replace(first=numbers[0], text="\n".join(lines))


def _choose(
    draft: Draft, pieces: list[_Piece], attention: _Attention, names: Names, end: int, budget: int, free: int
) -> list[_Piece]:
    """Picks greedily by worth for each token. Past `free` tokens, it takes only pieces that are in use.

    A piece is worth its lines and names that neither the view nor a piece already chosen has.
    """
    shown = "\n".join(_lasting_texts(draft, end))
    known = _significant_lines(shown) | set(names.within(shown))
    own_names = [names.within(piece.text) for piece in pieces]
    # A name that is everywhere says little about any one place.
    spread = Counter(chain.from_iterable(own_names))
    pull = {name: math.sqrt(attention.mentions.get(name, 0) / times) for name, times in spread.items()}
    files = {topic: _file_interest(draft, topic, attention) for topic in {piece.topic for piece in pieces}}
    sources = {at: _source_interest(draft, at) for at in {piece.position for piece in pieces}}

    topic_chars = Counter[tuple[str, int]]()
    for piece in pieces:
        topic_chars[piece.topic] += len(piece.text) + 1

    contents, rates, in_use = [], [], []
    for piece, own in zip(pieces, own_names, strict=True):
        mentioned = sum(map(pull.__getitem__, own)) / math.sqrt(len(own) + 1)
        interest = sources[piece.position][bool(piece.path)] * (1 + files[piece.topic]) * (1 + mentioned)
        # Each piece bears its part of its topic's heading, which a small output is seldom worth.
        heading = _TOPIC_TOKENS * len(piece.text) / min(topic_chars[piece.topic], _TOPIC_CHARS)
        rates.append(interest / (len(piece.text) / _CHARS_PER_TOKEN + _GAP_TOKENS + heading))
        contents.append((_significant_lines(piece.text), set(own)))
        in_use.append(mentioned > 0 or (bool(piece.path) and files[piece.topic] > 0))

    def worth(number: int) -> float:
        lines, own = contents[number]
        return rates[number] * (len(lines - known) + _NAME_WORTH * len(own - known))

    queue = [(-worth(number), -number) for number in range(len(pieces))]
    heapq.heapify(queue)
    chosen, topics, spent = [], set[tuple[str, int]](), 0
    while queue and budget - spent > _LEAST_PIECE_TOKENS:
        ranked_at, order = heapq.heappop(queue)
        piece, now = pieces[-order], worth(-order)
        if not now:
            continue
        if now < -ranked_at:
            heapq.heappush(queue, (-now, order))
            continue
        cost = _GAP_TOKENS // 2 + (0 if piece.topic in topics else _TOPIC_TOKENS)
        left = (budget if in_use[-order] else min(budget, free)) - spent
        if cost < left and (cost := cost + draft.history.reader.tokenizer.count(piece.text)) <= left:
            chosen.append(piece)
            known.update(*contents[-order])
            topics.add(piece.topic)
            spent += cost
            for number in (n for n in (-order - 1, -order + 1) if 0 <= n < len(pieces) and piece.adjoins(pieces[n])):
                rates[number] *= _NEIGHBOUR_WORTH
                heapq.heappush(queue, (-worth(number), -number))
    return chosen


def _file_interest(draft: Draft, topic: tuple[str, int], attention: _Attention) -> float:
    """How much the file, or the files that a command names, have been mentioned."""
    path, position = topic
    return math.sqrt(max(map(attention.of_file, [path] if path else paths_in(_command(draft, position))), default=0))


def _source_interest(draft: Draft, position: int) -> tuple[float, float]:
    """What a line from this part is worth as other output, and as code."""
    history, part = draft.history, draft.history.parts[position]
    fade = 1 + (len(history.turns) - 1 - history.turn_at(position)) / _SOURCE_FADE_TURNS
    if part.kind is Kind.CALL:
        return _OUTPUT_WORTH / fade, _WRITTEN_WORTH / fade
    fade *= math.sqrt(1 + history.tokens[position] / _FOCUS_TOKENS)
    return (_ERROR_WORTH if has_failed(part) else _OUTPUT_WORTH) / fade, 1 / fade


def _significant_lines(text: str) -> set[str]:
    """The lines that are long enough to matter, without their indentation or a patch's signs."""
    return {line for raw in text.split("\n") if len(line := raw.lstrip("+- \t").rstrip()) >= LEAST_LINE_CHARS}


def _lasting_texts(draft: Draft, end: int) -> Iterator[str]:
    """What the view will show even if the steps before a position are summarised."""
    history = draft.history
    for number in draft.turns_shown(draft.first_turn, len(history.turns)):
        turn = history.turns[number]
        for at in turn.positions:
            if at >= end or (turn.role != "step" and at not in draft.host_texts) or at in draft.protected:
                edit = draft.edits.get(at)
                yield edit.text if edit and edit.action != "cite" else visible_text(history.parts[at])


def _command(draft: Draft, position: int) -> str:
    """What the call at a position, or the call that it answers, was about."""
    tool = _tool_at(draft, position)
    call = first_call(draft, tool) if tool else draft.history.parts[position]
    target = draft.conventions.target(call)
    about = target if draft.conventions.kind(call) == "run" else f"{call.name} {target}".strip()
    return about if len(about) <= _COMMAND_CHARS else f"{about[:_COMMAND_CHARS]}…"


def _note(draft: Draft, position: int, pieces: Sequence[_Piece], attention: _Attention) -> Note:
    """Other output comes first, oldest first. Then each file once, the most recently used last."""
    topics: defaultdict[tuple[str, int], list[_Piece]] = defaultdict(list)
    for piece in sorted(pieces, key=lambda piece: piece.first):
        topics[piece.topic].append(piece)
    latest = {topic: max(piece.position for piece in own) for topic, own in topics.items()}
    order = sorted(topics, key=lambda topic: (bool(topic[0]), latest[topic], topic))
    texts = []
    for topic in order:
        path, own = topic[0], topics[topic]
        if path:
            is_doubtful = attention.last_command_on(path) > min(piece.position for piece in own)
            texts.append(wording.file_excerpts(path, list(_with_gaps(own)), is_doubtful=is_doubtful))
        else:
            part = draft.history.parts[latest[topic]]
            status, command = wording.STATUSES[outcome_of(part)], _command(draft, latest[topic])
            texts.append(wording.output_excerpts(command, status, part.handle, list(_with_gaps(own))))
    lines = tuple(piece.line for topic in order for piece in topics[topic])
    return Note("working-set", position, position, "", wording.working_set(texts), lines)


def _with_gaps(pieces: Sequence[_Piece]) -> Iterator[str]:
    following = 1
    for piece in pieces:
        if piece.first != following:
            yield wording.gap(piece.first if piece.path and piece.first < UNPLACED // 2 else None)
        yield wording.escape_marks(piece.text)
        following = piece.end
