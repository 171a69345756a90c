"""A plan being written: its edits and notes so far, and the tokens that its view would have."""

import copy
import re
from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Self

from turnfold_engine.base.originals import Original
from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import DROP, Edit, Note, Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.history.conventions import Conventions
from turnfold_engine.history.facts import Fact, Work, read_fact
from turnfold_engine.history.file_reads import Reads
from turnfold_engine.history.history import History
from turnfold_engine.history.turns import Tool, Turn
from turnfold_engine.plans.sizes import citation_tokens, edit_tokens, note_tokens, notes_tokens, shown_parts
from turnfold_engine.pruning.edits import protection, ties, user_side

# What a draft holds for each part. Most of a long history is dropped, and a search of these marks skips it quickly.
_DROPPED, _SHOWN_IN_STEP, _SHOWN_ELSEWHERE = range(3)
_ANY_SHOWN, _STEP_SHOWN = re.compile(b"[%c%c]" % (_SHOWN_IN_STEP, _SHOWN_ELSEWHERE)), re.compile(b"%c" % _SHOWN_IN_STEP)


class Draft:
    """Mutable, and never shared between calls. Turns are identified by their number in the history."""

    def __init__(
        self, history: History, policy: Policy, plan: Plan, transcript_path: str, issued: Sequence[Plan] = ()
    ) -> None:
        """It starts as `plan`. Only a note of a plan in `issued` counts as Turnfold's own where the history has it."""
        edits = plan.edits
        self.history = history
        self.policy = policy
        self.conventions = Conventions(policy.conventions)
        self.reads = Reads(self.conventions)
        self.pinned = protection.protected_positions(history, policy) | ties.required_positions(history)
        # Parts that are protected but not pinned may still be pruned if the view would not otherwise fit.
        needed = protection.recent_images(history, policy) | protection.latest_failed_compress(history)
        self.protected = self.pinned | needed
        self.ties = ties.Ties(history)
        # `host_texts` has the positions of the texts from the host that are no longer in force, and can be pruned.
        self.own_notes = user_side.own_notes(history, issued)
        self.prompts, host_texts = user_side.read_user_side(history, policy, self.own_notes)
        self.host_texts = host_texts - self.pinned
        self.first_turn = history.turn_at(history.starts[history.first_seen])
        self.edits = self._shared_edits = edits  # They are copied when first changed, which most drafts never are.
        self.stage = ""  # The stage that is at work. Each edit is credited to it, in `edited_by` and `savings`.
        self.savings = Counter[str]()
        self.edited_by: dict[int, str] = {}
        self.notes = list(plan.notes)
        self.ledger = plan.ledger
        self.originals: list[Original] = []  # Texts of its own that must be archived with it.
        self.keeps_calls = True  # A handover has none, so its notes must cover even the smallest.
        self.overrun = 0  # The tokens that the plan chose to keep beyond the target, which they raise.
        self.tokens = [0] * len(history.parts)
        self._marks = bytearray(len(history.parts))
        self.size = self.notes_tokens(self.notes)
        for at, (tokens, is_in_step) in shown_parts(history, edits):
            self.tokens[at], self._marks[at] = tokens, _SHOWN_IN_STEP if is_in_step else _SHOWN_ELSEWHERE
            self.size += tokens
        # The citation is counted even before any text carries it, so the size is never too low.
        self.size += citation_tokens(history, transcript_path, policy)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.edits, twin.notes, twin.tokens = dict(self.edits), list(self.notes), list(self.tokens)
        twin.edited_by, twin.savings, twin._marks = dict(self.edited_by), self.savings.copy(), self._marks.copy()
        return twin

    def adopt(self, trial: Self) -> None:
        """Replaces this draft's edits and notes with those of a copy."""
        vars(self).update(vars(trial))

    @cached_property
    def work(self) -> Work:
        return Work(self.history, self.policy)

    def fact(self, tool: Tool) -> Fact:
        """Its folder and job may be unset. A kernel turn asks about a few calls, and must not follow them all."""
        if "work" in vars(self):
            return self.work.of(tool)
        return read_fact(self.history, tool, self.conventions, self.policy.read_only)

    def text_at(self, position: int) -> str:
        """A part's text as the draft shows it."""
        edit = self.edits.get(position)
        return edit.text if edit and edit.action != "cite" else self.history.parts[position].text

    def _grow(self, tokens: int) -> None:
        self.size += tokens
        self.savings[self.stage] -= tokens

    def share_edits(self) -> dict[int, Edit]:
        """The edits so far, for a plan. Later changes to the draft leave them as they are."""
        self._shared_edits = self.edits
        return self.edits

    @property
    def live_request(self) -> int | None:
        return self.prompts[-1] if self.prompts else None

    @property
    def live_positions(self) -> range:
        return range(0) if self.live_request is None else self.history.turns[self.live_request].positions

    def steps(self, end: int) -> Iterator[tuple[int, Turn]]:
        """The steps before a turn that still show something, oldest first."""
        for number in self._turns_with(_STEP_SHOWN, self.first_turn, end):
            if not self.is_gone(turn := self.history.turns[number]):
                yield number, turn

    def turns_shown(self, first: int, end: int) -> list[int]:
        """The turns that still show a part."""
        return self._turns_with(_ANY_SHOWN, first, end)

    def prunable_turns(self, end: int) -> list[int]:
        """The turns before a turn that still show part of a step, or a text from the host that can be pruned."""
        first, turn_at = self.first_turn, self.history.turn_at
        hosts = (turn_at(at) for at in self.host_texts if self._marks[at])
        return sorted({*self._turns_with(_STEP_SHOWN, first, end), *(each for each in hosts if first <= each < end)})

    def _turns_with(self, mark: re.Pattern[bytes], first: int, end: int) -> list[int]:
        history, numbers = self.history, []
        at, stop, ends = history.turn_start(first), history.turn_start(end), history.turn_ends
        while found := mark.search(self._marks, at, stop):
            numbers.append(number := bisect_right(ends, found.start()))
            at = ends[number]
        return numbers

    def answered(self, end: int) -> Iterator[Fact]:
        """The calls with results that are still in the steps before a turn."""
        for _, turn in self.steps(end):
            for tool in turn.tools:
                if tool.call is not None and tool.result is not None and not self.is_dropped(tool.call):
                    yield self.work.of(tool)

    def tokens_at(self, positions: Iterable[int]) -> int:
        return sum(map(self.tokens.__getitem__, positions))

    def notes_tokens(self, notes: Iterable[Note]) -> int:
        return notes_tokens(self.history, notes)

    def is_dropped(self, position: int) -> bool:
        return not self._marks[position]

    def is_gone(self, turn: Turn) -> bool:
        return not any(self._marks[turn.start : turn.end])

    def is_host_turn(self, number: int) -> bool:
        """Whether a turn is under the user's role and holds only text from the host that can be pruned."""
        turns = self.history.turns
        is_users = number < len(turns) and turns[number].role == "user"
        return is_users and self.host_texts.issuperset(turns[number].positions)

    def shown(self, turn: Turn, kind: Kind) -> list[int]:
        return [at for at in turn.positions if self._marks[at] and self.history.parts[at].kind is kind]

    def leaving_together(self, numbers: Iterable[int]) -> set[int]:
        """Those of these steps that can leave if they all leave at once, being neither protected nor tied to others."""
        free = {number for number in numbers if self.history.turns[number].role == "step" and not self._is_held(number)}
        return self.ties.closed_subset(free, self.is_dropped)

    def _is_held(self, number: int) -> bool:
        turn = self.history.turns[number]
        if number in self.ties.awaiting:
            return not self.is_gone(turn)
        return any(map(self._marks.__getitem__, self.protected.intersection(turn.positions)))

    def notes_within(self, start: int, end: int) -> list[Note]:
        found = []
        for at in range(bisect_right(self.notes, start, key=attrgetter("end")), len(self.notes)):
            if (note := self.notes[at]).start < end:
                found.append(note)
            elif note.start < note.end:  # Notes never overlap, though an empty one may lie inside the next.
                break
        return found

    def saving(self, edits: dict[int, Edit]) -> int:
        return sum(self.tokens[at] - edit_tokens(self.history, at, edit) for at, edit in edits.items())

    def put(self, position: int, edit: Edit | None) -> None:
        """Sets the edit at a position. None restores the original."""
        self._copy_shared_edits()
        if edit is None:
            self.edits.pop(position, None)
        elif self.edits.get(position) != edit:
            self.edits[position], self.edited_by[position] = edit, self.stage
        tokens = edit_tokens(self.history, position, edit)
        self._grow(tokens - self.tokens[position])
        self.tokens[position] = tokens
        is_in_step = self.history.turns[self.history.turn_at(position)].role == "step"
        self._marks[position] = _DROPPED if edit == DROP else _SHOWN_IN_STEP if is_in_step else _SHOWN_ELSEWHERE

    def put_all(self, edits: dict[int, Edit]) -> None:
        for position, edit in edits.items():
            self.put(position, edit)

    def drop(self, positions: Iterable[int]) -> None:
        """Does what `put` does with `DROP`, for the many parts at once."""
        self._copy_shared_edits()
        shown = dict.fromkeys(filter(self._marks.__getitem__, positions), self.stage)
        self._grow(-self.tokens_at(shown))
        self.edits |= dict.fromkeys(shown, DROP)
        self.edited_by |= shown
        for at in shown:
            self.tokens[at], self._marks[at] = 0, _DROPPED

    def _copy_shared_edits(self) -> None:
        if self.edits is self._shared_edits:
            self.edits = dict(self.edits)

    def replace_notes(self, old: Iterable[Note], new: Iterable[Note]) -> None:
        for note in old:
            self.notes.remove(note)
            self._grow(-note_tokens(self.history, note))
        for note in new:
            insort(self.notes, note, key=attrgetter("end", "start"))
            self._grow(note_tokens(self.history, note))
