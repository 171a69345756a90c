"""Takes a range of steps out of a view, and leaves the order of roles as the history has it.

A *run* is the steps between two prompts. Folding one leaves at most:

    prompt → one real call → its result, which carries the note → the closing reply

So a view gains no user turn, tool output stays in a tool result, and the model says nothing that it did not. A chat
template that accepts the history accepts that too. Steps that are protected, or tied to others, stay where they are.
"""

from collections.abc import Iterator, Sequence
from itertools import filterfalse, groupby, product
from typing import Literal, NamedTuple, TypeAlias

from msgspec.structs import replace

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Edit, Line, Note
from turnfold_engine.history.conventions import is_compress
from turnfold_engine.history.turns import Tool, Turn
from turnfold_engine.model_text import note_text, wording
from turnfold_engine.model_text.replies import shortened_reply
from turnfold_engine.pruning.edits import ties
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.stubs import bare_edits, can_stub

# What leaves. results: every call stays. calls: a step with a remark keeps that and one call. steps: remarks go too.
Depth: TypeAlias = Literal["results", "calls", "steps"]

LEAST_REPLY_CHARS = 160
_SMALL_CALL_TOKENS = 60
_CARRIERS_COMPARED = 12


class Fold(NamedTuple):
    """A range of positions, and what folding it would do."""

    start: int
    end: int
    steps: list[Turn]  # Those that lose something.
    staying: list[Turn]  # Those that are protected or tied.
    drops: list[int]
    edits: dict[int, Edit]
    replies: list[int]  # The closing replies that may be shortened.
    carrier: int | None  # The result that is to carry the note.
    notes: list[Note]  # Those that it replaces.
    tokens: int  # About what it saves, before its own note.


def find_fold(draft: Draft, first: int, end: int) -> Fold | None:
    """The fold of the turns numbered from `first` up to `end`, or None if it would remove nothing."""
    return next((fold for fold in find_folds(draft, [(first, end)], "steps") if fold.tokens > 0 or fold.notes), None)


def find_folds(draft: Draft, spans: Sequence[tuple[int, int]], depth: Depth) -> list[Fold]:
    """The folds of several spans of turns, which are to be made together."""
    shown = [draft.turns_shown(first, end) for first, end in spans]
    free = {number for numbers in shown for number in numbers if depth != "results" and not _has_prose(draft, number)}
    while True:
        leaving = draft.leaving_together(free)
        layouts = [_Layout(draft, span, numbers, leaving, depth) for span, numbers in zip(spans, shown, strict=True)]
        # A step that turns out to be needed whole may be tied to others, so the layout is then made again.
        if not (needed := {number for layout in layouts for number in layout.needed_whole}):
            return [fold for layout in layouts if (fold := layout.fold())]
        free -= needed


def is_reply(draft: Draft, turn: Turn) -> bool:
    """Whether a chat template takes it for the model's answer: a step with no call for the host to run."""
    parts = draft.history.parts
    return turn.role == "step" and all(parts[tool.positions[0]].hosted for tool in turn.tools)


def _has_prose(draft: Draft, number: int) -> bool:
    turn, parts = draft.history.turns[number], draft.history.parts
    return any(parts[at].kind in (Kind.PROSE, Kind.CONTEXT) for at in turn.positions)


class _Layout:
    def __init__(self, draft: Draft, span: tuple[int, int], shown: list[int], leaving: set[int], depth: Depth) -> None:
        self._draft, self._span, self._shown, self._leaving, self._depth = draft, span, shown, leaving, depth
        self._turns, self._parts = draft.history.turns, draft.history.parts
        self.needed_whole: set[int] = set()
        self._kept: dict[int, set[int]] = {}  # What stays of the steps that leave in part.
        self._stubbed: list[Tool] = []
        self._replies: list[int] = []
        self._host_drops: set[int] = set()

        def is_in_run(number: int) -> bool:
            return self._turns[number].role == "step" or (number > draft.first_turn and draft.is_host_turn(number))

        runs = [list(run) for is_run, run in groupby(filterfalse(self._is_aside, shown), is_in_run) if is_run]
        carrying = next((run for run in reversed(runs) if any(self._turns[number].tools for number in run)), None)
        for run in runs:
            self._lay_out(run, carries=run is carrying)

    def _lay_out(self, run: list[int], *, carries: bool) -> None:
        draft, turns = self._draft, self._turns
        steps = [number for number in run if turns[number].role == "step"]
        later = (turns[number] for number in filterfalse(self._is_aside, range(run[-1] + 1, len(turns))))
        following = next(filterfalse(draft.is_gone, later), None)
        is_closed = following is None or following.role != "step"
        before = len(self._stubbed)
        for number in steps:
            turn = turns[number]
            is_closing = is_closed and number == steps[-1] and is_reply(draft, turn)
            if number not in self._leaving:
                self._stubbed += turn.tools
                self._replies += self._words(turn) if is_closing else []
            elif is_closing or (self._depth == "calls" and (self._words(turn) or is_reply(draft, turn))):
                self._keep(number, with_words=True)
                self._replies += self._words(turn) if is_closing else []
        stays = [number for number in steps if number in self._kept or number not in self._leaving]
        has_carrier = any(self._can_carry(tool) for tool in self._stubbed[before:])
        # With nothing between them, two prompts would meet.
        if (carries and not has_carrier) or (steps and is_closed and not stays):
            if (cheapest := self._cheapest(steps)) is not None:
                self._keep(cheapest, with_words=False)
            elif is_closed and not stays:
                self.needed_whole.add(steps[-1])
        # A host's text that answers a reply which stays must stay too, or the model would seem to speak twice.
        is_answering = False
        for number in run:
            if turns[number].role == "step":
                is_answering = is_reply(draft, turns[number]) if number in stays else is_answering
            elif is_answering and not (is_closed and number > steps[-1]):
                is_answering = False
            elif steps or is_closed or not self._follows_reply(number):
                self._host_drops.add(number)

    def _is_aside(self, number: int) -> bool:
        """Whether it is a system message that follows a call, and so does not end a run."""
        return self._turns[number].role == "system" and number > 0 and bool(self._turns[number - 1].tools)

    def _follows_reply(self, number: int) -> bool:
        return self._turns[number - 1].role != "user" and not self._turns[number - 1].tools

    def _words(self, turn: Turn) -> list[int]:
        return [at for at in self._draft.shown(turn, Kind.REPLY) if self._parts[at].text.strip()]

    def _can_carry(self, tool: Tool) -> bool:
        return tool.call is not None and can_stub(self._draft, self._draft.fact(tool))

    def _staying_parts(self, number: int, *, with_words: bool) -> list[int] | None:
        """The least of a step that is valid alone: its reply, or its first call, which is the one that is signed."""
        draft, turn, parts = self._draft, self._turns[number], self._parts
        shown = [at for at in turn.positions if not draft.is_dropped(at)]
        kept = self._words(turn)
        if not is_reply(draft, turn):
            tool = next(each for each in turn.tools if not draft.is_dropped(each.positions[0]))
            if tool.call is None or tool.call < turn.start or not parts[tool.call].call_id or not self._can_carry(tool):
                return None
            asked = {parts[at].item_id for at in shown if parts[tool.call].call_id in parts[at].refers_to}
            approvals = (at for at in shown if parts[at].kind is Kind.OPAQUE and parts[at].name in asked - {""})
            calls = [tool.call, tool.result or 0, *tool.attachments, *approvals]
        else:
            calls = []
        # Some providers want the reasoning of every step of the request under way, or of its first.
        is_current = draft.live_request is None or number > draft.live_request
        reasoning = draft.shown(turn, Kind.REASONING)
        own = [parts[at] for at in (*reasoning, *calls)]
        if not (draft.policy.required or (calls and is_current) or ties.needs_reasoning(own, is_current=is_current)):
            reasoning = []
        elif reasoning and any(parts[at].hosted for at in shown):
            return None
        kept = [*reasoning, *(kept if with_words or reasoning else ()), *calls]
        is_whole = len(kept) == len(shown)
        if not (calls or self._words(turn)) or not (is_whole or ties.can_be_split([parts[at] for at in shown])):
            return None
        return kept if draft.ties.needy.isdisjoint(kept) else None

    def _keep(self, number: int, *, with_words: bool) -> None:
        if (kept := self._staying_parts(number, with_words=with_words)) is None:
            self.needed_whole.add(number)
        self._kept[number] = set(kept or ())
        self._stubbed += (tool for tool in self._turns[number].tools if tool.call in self._kept[number])

    def _cheapest(self, steps: list[int]) -> int | None:
        """The step to carry a note. A small look is best: it needs no trimming, and its loss misleads nobody."""
        draft, costs = self._draft, {}
        for number in reversed(steps):
            turn = self._turns[number]
            if number not in self._leaving or is_reply(draft, turn):
                continue
            if (kept := self._staying_parts(number, with_words=False)) is not None:
                fact = next(draft.fact(tool) for tool in turn.tools if tool.call in kept)
                tokens = draft.tokens_at(at for at in kept if at <= fact.position)
                is_plain_look = fact.act == "look" and fact.has_worked and not fact.tool.attachments
                is_awkward = not is_plain_look or is_compress(fact.call)
                lacks_reasoning = number > (draft.live_request or 0) and self._parts[kept[0]].kind is not Kind.REASONING
                costs[number] = lacks_reasoning, max(tokens, _SMALL_CALL_TOKENS) + is_awkward * _SMALL_CALL_TOKENS
            if len(costs) == _CARRIERS_COMPARED or costs.get(number) == (False, _SMALL_CALL_TOKENS):
                break
        return min(costs, key=costs.__getitem__, default=None)

    def fold(self) -> Fold | None:
        draft, turns, history = self._draft, self._turns, self._draft.history
        steps, staying, drops = [], [], list[int]()
        edits: dict[int, Edit] = {}
        for number in self._shown:
            turn = turns[number]
            if number in self._leaving or number in self._host_drops:
                kept = self._kept.get(number)
                drops += (at for at in turn.positions if at not in kept) if kept else turn.positions
                steps.append(turn)
            elif turn.role == "step":
                staying.append(turn)
            elif turn.role == "user":
                edits |= self._host_edits(number, drops)
        carriers = [tool for tool in self._stubbed if self._can_carry(tool)]
        for tool in self._stubbed:
            has_handle = self._depth != "calls" or carriers[-1:] == [tool]
            edits |= bare_edits(draft, draft.fact(tool), _SMALL_CALL_TOKENS, has_handle=has_handle)

        first, end = self._span
        outside_steps = (number for number in self._shown if turns[number].role != "step")
        untouched = {number for number in outside_steps if draft.host_texts.isdisjoint(turns[number].positions)}
        untouched -= set(map(history.turn_at, edits))
        while first < end and first in untouched:
            first += 1
        while first < end and end - 1 in untouched:
            end -= 1
        start, stop = history.turn_start(first), history.turn_start(end)
        notes = draft.notes_within(*map(history.turn_start, self._span))
        replies = [at for at in self._replies if can_shorten(draft, at)]
        spare = (draft.tokens[at] - draft.tokens[at] * LEAST_REPLY_CHARS // len(draft.text_at(at)) for at in replies)
        tokens = draft.tokens_at(drops) + draft.saving(edits) + draft.notes_tokens(notes) + sum(spare)
        carrier = carriers[-1].result if carriers else None
        found = Fold(start, stop, steps, staying, drops, edits, replies, carrier, notes, tokens)
        return found if start < stop else None

    def _host_edits(self, number: int, drops: list[int]) -> dict[int, Edit]:
        """For a user's turn that stays: the host's old texts go, and so do Turnfold's own earlier notes."""
        draft, positions, edits = self._draft, self._turns[number].positions, dict[int, Edit]()
        old = [at for at in positions if at in draft.host_texts and not draft.is_dropped(at)]
        if old and all(at in old or draft.is_dropped(at) for at in positions):
            at = old.pop()
            stub = Edit("stub", wording.host_text_stub(self._parts[at].handle))
            edits |= {at: stub} if not self._parts[at].fixed and draft.saving({at: stub}) > 0 else {}
        drops += old
        for at in (at for at in positions if at in draft.own_notes and at not in draft.host_texts | draft.protected):
            if at not in draft.edits:
                edits[at] = Edit("shorten", self._parts[at].text.partition(f"\n\n{note_text.OPEN}")[0])
        return edits


def can_shorten(draft: Draft, position: int) -> bool:
    part = draft.history.parts[position]
    is_plain = not (part.fixed or part.citations or part.beside) and position not in draft.protected
    return is_plain and len(draft.text_at(position)) > LEAST_REPLY_CHARS


def shorten_reply(draft: Draft, position: int, text: str, chars: int) -> None:
    """Leaves about `chars` of `text`, which is the reply as the last view showed it."""
    show_reply(draft, position, shortened_reply(text, chars))


def show_reply(draft: Draft, position: int, text: str) -> None:
    draft.put(position, None if text == draft.history.parts[position].text else Edit("shorten", text))


def lines_of(draft: Draft, fold: Fold) -> Iterator[Line]:
    """The models' summaries and the links that a fold's note inherits. Call it before the fold is applied."""
    yield from (line for note in fold.notes for line in note.lines)
    for at in draft.history.attachments.keys() & fold.drops:
        if (edit := draft.edits.get(at)) and edit.action == "link":
            yield Line(at, at + 1, "link", edit.text)


def placed(draft: Draft, note: Note, carrier: int | None = None) -> Note:
    """The note, added to `carrier`, or else to the nearest result before it, or else to a text of the user's."""
    at = carrier if carrier is not None else next(_places(draft, note), None)
    call_id = "" if at is None else draft.history.parts[at].call_id
    return replace(note, at=at, call_id=call_id)


def _places(draft: Draft, note: Note) -> Iterator[int]:
    history = draft.history
    end = history.turn_at(note.end)
    shown = draft.turns_shown(draft.first_turn, end)
    earlier = [at for number in reversed(shown) for at in reversed(history.turns[number].positions)]
    later = range(note.end, len(history.parts))
    covered = history.turns[history.turn_at(note.start) : end]
    has_output = note.kind == "working-set" or any(turn.tools for turn in covered)
    words = (Kind.PROSE, Kind.CONTEXT)
    for kinds, positions in product([(Kind.RESULT,), words] if has_output else [words], [earlier, later]):
        fitting = (at for at in positions if history.parts[at].kind in kinds)
        yield from (at for at in fitting if can_add_to(draft, at) and at not in draft.pinned)
    yield from (at for at in earlier if history.parts[at].kind is Kind.PROSE and can_add_to(draft, at))


def can_add_to(draft: Draft, position: int) -> bool:
    """Whether a part is shown, and loses nothing if its text is written again with more after it."""
    part = draft.history.parts[position]
    is_plain = position in draft.edits or not (part.sources or part.embedded or part.ciphertext)
    return is_plain and not (part.fixed or part.unseen or draft.is_dropped(position))


def place_notes(draft: Draft) -> None:
    """Moves each note whose place has left the view. A nudge goes with its place."""
    lost = [note for note in draft.notes if note.at is None or draft.is_dropped(note.at)]
    draft.replace_notes(lost, [placed(draft, note) for note in lost if note.kind != "nudge"])
