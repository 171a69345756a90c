"""Spends part of the target on the code and other output that the agent is still using, but whose steps were pruned.

1. `_gather` collects the earlier working set and the tool items that this plan removes, with edits applied to files.
2. `Attention` says what the agent and the user have lately mentioned, written and run.
3. `_choose` takes pieces by their worth for each token (`_rates`), and `_note` writes them out by file.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby

from msgspec import Struct
from msgspec.structs import replace

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Line, Note
from turnfold_engine.history.file_changes import changes_of
from turnfold_engine.history.file_reads import reads_of
from turnfold_engine.history.message import visible_text
from turnfold_engine.history.names import paths_in
from turnfold_engine.history.outcomes import has_failed, names_an_error, outcome_of, output_lines
from turnfold_engine.history.turns import Tool
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.lines import SHORT_RESULT_CHARS, first_call, is_check
from turnfold_engine.pruning.edits.ties import can_precede
from turnfold_engine.pruning.ladder.attention import Attention
from turnfold_engine.pruning.ladder.known_files import (
    LAST_PLACED,
    KnownFiles,
    Row,
    bare_lines,
    rows_of,
    significant_lines,
)
from turnfold_engine.pruning.ladder.stage import StageContext

_PIECE_LINES = 12
_LEAST_PIECE_LINES = 5
_OUTPUT_PIECE_LINES = 4
_MOST_LINE_CHARS = 500
_MOST_SOURCE_LINES = 2000
_MOST_SOURCE_RUNS = 100  # Each hunk or range of a result is compared with all that is known of its file.
_COMMAND_CHARS = 160
# What a search or a diff puts before a file's line.
_PREFIX = re.compile(r"^(?:[^\s:]{0,300}?[:-]?\d{1,9}[:\t→-]|[+-])", re.MULTILINE)
_SHOWING = ("read", "run", "search", "poll", "other")  # The kinds of tool whose output can have excerpts.
_OUTPUT_ALLOWANCE = 2  # Of other output, only the newest is weighed, up to this many times the working set's size.

# How likely a line of each kind is to be needed again, relative to a line of a file that was read.
_WRITTEN_WORTH = 2.0
_OPENING_WORTH = 2.0  # For a file's first lines, since most changes also change its imports.
_OPENING_LINES = 20
_NEIGHBOUR_WORTH = 4.0  # For a piece next to one that is kept, since an edit needs unbroken lines.
_ERROR_WORTH = 0.3
_OUTPUT_WORTH = 0.2
_SOURCE_FADE_TURNS = 30
_FOCUS_TOKENS = 1500  # A line of a read that is much longer than this was less likely to be what the agent wanted.
_NAME_WORTH = 1.0  # A name that the view would otherwise lose is worth this many lines.

# The tokens that the markup around a note, a topic and a piece takes.
_NOTE_TOKENS = 50
_TOPIC_TOKENS = 35
_GAP_TOKENS = 5
_TOPIC_CHARS = 2000  # About how much of a long topic is shown.
_CHARS_PER_TOKEN = 3.5
_LEAST_PIECE_TOKENS = 40  # With less left than this, looking further seldom finds a piece that fits.
_LEAST_BUDGET = 200


class _Piece(Struct, frozen=True, gc=False):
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


def keep_working_set(context: StageContext) -> None:
    draft, limits = context.draft, context.limits
    budget = limits.excerpts - _NOTE_TOKENS
    position = _place(draft, limits.working)
    if budget < _LEAST_BUDGET or position is None:
        return
    attention = Attention(draft)
    pieces = _gather(context, position, attention)
    chosen = _choose(draft, pieces, attention, position, budget, limits.target - draft.size - _NOTE_TOKENS)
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


def _tool_at(draft: Draft, position: int) -> Tool | None:
    turn = draft.history.turns[draft.history.turn_at(position)]
    return next((tool for tool in turn.tools if position in (tool.call, tool.result)), None)


def _gather(context: StageContext, end: int, attention: Attention) -> list[_Piece]:
    """Pieces come only from what the view showed until now, so nothing that was removed earlier comes back."""
    draft, before = context.draft, context.before
    files, outputs = KnownFiles(), list[_Piece]()
    for line in (line for note in before.notes if note.kind == "working-set" for line in note.lines):
        first, _, path = line.subject.partition(" ")
        if line.section == "code":
            files.at(path).put(int(first), line.text.split("\n"), line.position)
        elif line.section == "excerpt" and line.position in draft.edits:
            outputs.append(_Piece("", int(first), line.text, line.position))

    applied, others = set[int](), list[tuple[int, Tool]]()
    for tool in _newly_pruned(context):
        if tool.call is None or tool.result is None:
            continue
        call, result = draft.history.parts[tool.call], draft.history.parts[tool.result]
        is_good = not has_failed(result)
        if is_good and tool.call in draft.edits and tool.call not in before.edits:
            applied.add(tool.call)
            for change in changes_of(draft.conventions, call):
                files.at(change.path).change(change, tool.call)
        if tool.result in before.edits or wording.is_stub(result.text) or draft.conventions.kind(call) not in _SHOWING:
            continue
        if is_good and (reads := reads_of(draft.conventions, call, result)):
            for shown in reads[:_MOST_SOURCE_RUNS]:
                files.at(shown.path).read(shown._replace(lines=shown.lines[:_MOST_SOURCE_LINES]), tool.result)
        elif len(result.text) > SHORT_RESULT_CHARS:
            others.append((tool.result, tool))

    outputs += _output_pieces(draft, others, _OUTPUT_ALLOWANCE * context.limits.excerpts)
    outdated = {at for at in {piece.position for piece in outputs} if _was_run_again(draft, at, attention)}
    outputs = [piece for piece in outputs if piece.position not in outdated]
    code = [
        piece for file in files for first, rows in file.runs() for piece in _cut(file.path, first, rows, _PIECE_LINES)
    ]
    # An edit that was applied to its file says nothing of the same line elsewhere.
    unapplied = {line: at for line, at in attention.removed.items() if at not in applied and at not in before.edits}
    return [*_without_removed(code, unapplied, end), *_without_removed(outputs, attention.removed, end)]


def _output_pieces(draft: Draft, results: list[tuple[int, Tool]], allowance: int) -> list[_Piece]:
    """The pieces of the newest results, in order, up to an allowance of tokens."""
    pieces: list[_Piece] = []
    for at, tool in reversed(results):
        if allowance > 0 and not _is_clean_check(draft, tool, result := draft.history.parts[at]):
            lines = output_lines(result.text)[:_MOST_SOURCE_LINES]
            pieces[:0] = _cut("", 1, rows_of(lines, at), _OUTPUT_PIECE_LINES)
            allowance -= draft.history.tokens[at]
    return pieces


def _was_run_again(draft: Draft, position: int, attention: Attention) -> bool:
    tool = _tool_at(draft, position)
    command = draft.conventions.target(first_call(draft, tool)) if tool else ""
    return attention.commands.get(command, 0) > position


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


def _without_removed(pieces: list[_Piece], removed: Mapping[str, int], end: int) -> Iterator[_Piece]:
    """Splits pieces around the lines that a later edit took out. An edit after position `end` speaks for itself."""
    for piece in pieces:
        bare = list(map(str.strip, (piece.text if piece.path else _PREFIX.sub("", piece.text)).split("\n")))
        if removed.keys().isdisjoint(bare):
            yield piece
            continue
        lines, start = piece.text.split("\n"), 0
        for is_stale, group in groupby(piece.position < removed.get(line, 0) < end for line in bare):
            count = len(list(group))
            if not is_stale:
                yield replace(piece, first=piece.first + start, text="\n".join(lines[start : start + count]))
            start += count


def _choose(draft: Draft, pieces: list[_Piece], attention: Attention, end: int, budget: int, free: int) -> list[_Piece]:
    """Picks greedily by worth for each token. Past `free` tokens, it takes only pieces that are in use.

    A piece is worth its lines and names that neither the view nor a piece already chosen has.
    """
    shown = "\n".join(_lasting_texts(draft, end))
    known_lines, known_names = bare_lines(shown), attention.names.within(shown)
    lines = [significant_lines(piece.text) for piece in pieces]
    names = [attention.names.within(piece.text) for piece in pieces]
    rates, in_use = _rates(draft, pieces, lines, names, attention)

    def worth(number: int) -> float:
        return rates[number] * (len(lines[number] - known_lines) + _NAME_WORTH * len(names[number] - known_names))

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
            known_lines |= lines[-order]
            known_names |= names[-order]
            topics.add(piece.topic)
            spent += cost
            for number in (n for n in (-order - 1, -order + 1) if 0 <= n < len(pieces) and piece.adjoins(pieces[n])):
                rates[number] *= _NEIGHBOUR_WORTH
                heapq.heappush(queue, (-worth(number), -number))
    return chosen


def _rates(
    draft: Draft, pieces: list[_Piece], lines: list[set[str]], names: list[set[str]], attention: Attention
) -> tuple[list[float], list[bool]]:
    """For each piece, what one new line of it is worth for each token that it takes, and whether it is in use."""
    # A name that is everywhere says little about any one place.
    mentioned = list(map(set(attention.mentions).intersection, names))
    spread = Counter(chain.from_iterable(mentioned))
    pull = {name: math.sqrt(attention.mentions[name] / times) for name, times in spread.items()}
    topic_chars = defaultdict[tuple[str, int], int](int)
    for piece in pieces:
        topic_chars[piece.topic] += len(piece.text) + 1
    files = {topic: _file_interest(draft, topic, attention) for topic in topic_chars}
    sources = {at: _source_interest(draft, at) for at in {piece.position for piece in pieces}}

    rates, in_use = [], []
    for piece, own_lines, own_names, own_mentioned in zip(pieces, lines, names, mentioned, strict=True):
        topic = piece.topic
        interest = sources[piece.position][bool(piece.path)] * (1 + files[topic])
        interest *= 1 + math.fsum(map(pull.__getitem__, own_mentioned)) / math.sqrt(len(own_names) + 1)
        if piece.path and own_lines:
            interest *= 1 + (_WRITTEN_WORTH - 1) * len(own_lines & attention.written) / len(own_lines)
            interest *= _OPENING_WORTH if piece.first <= _OPENING_LINES else 1
        # Each piece bears its part of its topic's heading, which a small output is seldom worth.
        heading = _TOPIC_TOKENS * len(piece.text) / min(topic_chars[topic], _TOPIC_CHARS)
        rates.append(interest / (len(piece.text) / _CHARS_PER_TOKEN + _GAP_TOKENS + heading))
        in_use.append(bool(own_mentioned) or (bool(piece.path) and files[topic] > 0))
    return rates, in_use


def _file_interest(draft: Draft, topic: tuple[str, int], attention: Attention) -> float:
    """How much the file, or the files that a command names, have been mentioned."""
    path, position = topic
    return math.sqrt(max(map(attention.of_file, [path] if path else paths_in(_command(draft, position))), default=0))


def _source_interest(draft: Draft, position: int) -> tuple[float, float]:
    """What a line from this part is worth as other output, and as code."""
    history, part = draft.history, draft.history.parts[position]
    fade = 1 + (len(history.turns) - 1 - history.turn_at(position)) / _SOURCE_FADE_TURNS
    if part.kind is Kind.CALL:
        return _OUTPUT_WORTH / fade, 1 / fade
    fade *= math.sqrt(1 + history.tokens[position] / _FOCUS_TOKENS)
    return (_ERROR_WORTH if has_failed(part) else _OUTPUT_WORTH) / fade, 1 / fade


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


def _note(draft: Draft, position: int, pieces: Sequence[_Piece], attention: Attention) -> Note:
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
            yield wording.gap(piece.first if piece.path and piece.first <= LAST_PLACED else None)
        yield wording.escape_marks(piece.text)
        following = piece.end
