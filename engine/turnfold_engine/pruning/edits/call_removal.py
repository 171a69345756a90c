"""Takes calls and results out of their steps, leaving the model's words and a user-side list of the calls."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line, Note
from turnfold_engine.history.turns import Turn
from turnfold_engine.plans.archive import range_handle
from turnfold_engine.pruning.edits import notes, ties
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.lines import current_lines, turn_lines
from turnfold_engine.pruning.edits.outline import fit_outlines

# A note follows at most this many remarks. After a longer run with no sign of a call, models narrate and stop acting.
_MOST_REMARKS = 4


def removable_turns(draft: Draft, end: int) -> list[Turn]:
    """The turns before turn `end` that can lose their calls, or that hold only text from the host."""
    turns = (draft.history.turns[number] for number in draft.prunable_turns(end) if _can_remove(draft, number))
    return _leaving_together(draft, [turn for turn in turns if not _is_folded(draft, turn.start, turn.start + 1)])


def removable_positions(draft: Draft, turn: Turn) -> list[int]:
    parts = draft.history.parts
    words = (Kind.REPLY, Kind.PROSE, Kind.CONTEXT)
    return [
        at
        for at in turn.positions
        if parts[at].kind not in words or at in draft.host_texts or not parts[at].text.strip()
    ]


def remove_tool_calls(draft: Draft, turns: Sequence[Turn], line_budget: int, lasting_budget: int) -> None:
    """Removes the calls of some of the `removable_turns`, unless that would save nothing."""
    trial, old, turns = draft.copy(), _tool_notes(draft), _leaving_together(draft, turns)
    lines = [*notes.lines_of(old), *current_lines(draft, turns)]
    trial.drop(at for turn in turns for at in removable_positions(draft, turn))
    spans = _joined(trial, [*((note.start, note.end) for note in old), *((turn.start, turn.end) for turn in turns)])
    owned: list[list[Line]] = [[] for _ in spans]
    for line in lines:
        owned[bisect_right(spans, line.position, key=itemgetter(0)) - 1].append(line)
    unwritten = [
        Note("tools", start, end, range_handle(draft.history, start, end), "", tuple(own))
        for (start, end), own in zip(spans, owned, strict=True)
    ]
    trial.replace_notes(old, fit_outlines(trial, unwritten, line_budget, lasting_budget))
    notes.remove_ended_jobs(trial)
    if trial.size < draft.size:
        draft.adopt(trial)


def remove_step_calls(draft: Draft, number: int) -> bool:
    """Removes one step's calls, and returns whether it could."""
    turn = draft.history.turns[number]
    if (
        _is_folded(draft, turn.start, turn.end)
        or not _can_remove(draft, number)
        or not _leaving_together(draft, [turn])
    ):
        return False
    touching = [note for note in _tool_notes(draft) if note.start <= turn.end and turn.start <= note.end]
    spans: list[Turn | Note] = [turn, *touching]
    lines = [*notes.lines_of(touching), *turn_lines(draft, turn)]
    draft.drop(removable_positions(draft, turn))
    draft.replace_notes(touching, [tools_note(draft, min(x.start for x in spans), max(x.end for x in spans), lines)])
    return True


def tools_note(draft: Draft, start: int, end: int, lines: Iterable[Line]) -> Note:
    return notes.outline_note(draft, "tools", start, end, (line for line in lines if start <= line.position < end))


def _tool_notes(draft: Draft) -> list[Note]:
    return [note for note in draft.notes if note.kind == "tools"]


def _is_folded(draft: Draft, start: int, end: int) -> bool:
    return any(note.is_fold for note in draft.notes_within(start, end))


def _can_remove(draft: Draft, number: int) -> bool:
    turn = draft.history.turns[number]
    if turn.role != "step":
        return number > 0 and draft.is_host_turn(number) and ties.can_precede(draft.history, number + 1)
    shown = [draft.history.parts[at] for at in turn.positions if not draft.is_dropped(at)]
    return ties.can_lose_calls(shown, draft.policy)


def _leaving_together(draft: Draft, turns: Sequence[Turn]) -> list[Turn]:
    """The turns, less the steps that are protected, or tied to a step that is not among them."""
    numbers = [draft.history.turn_at(turn.start) for turn in turns]
    leaving = draft.leaving_together(numbers)
    return [turn for number, turn in zip(numbers, turns, strict=True) if number in leaving or turn.role != "step"]


def _joined(draft: Draft, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Joins ranges that touch. One note ends each, so a reply without its calls never adjoins an intact step."""
    parts = draft.history.parts
    joined: list[tuple[int, int]] = []
    remarks = 0
    for start, end in sorted(spans):
        own = sum(parts[at].kind is Kind.REPLY and not draft.is_dropped(at) for at in range(start, end))
        if joined and (
            start < joined[-1][1] or (start == joined[-1][1] and (not own or remarks + own <= _MOST_REMARKS))
        ):
            joined[-1], remarks = (joined[-1][0], max(end, joined[-1][1])), remarks + own
        else:
            joined.append((start, end))
            remarks = own
    return joined
