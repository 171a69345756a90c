"""Takes calls and results out of their steps, leaving the model's words and a user-side list of the calls."""

from collections.abc import Iterable, Sequence

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line, Note
from turnfold_engine.history.turns import Turn
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.notes import (
    LASTING_BUDGETS,
    line_tokens,
    lines_of,
    make_note,
    newest_within,
    split_lasting,
    tool_lines,
)


def remove_tool_calls(draft: Draft, end: int, target: int, line_budget: int) -> None:
    """Lifts the oldest steps before a turn until the draft is within a target."""
    summaries = [note for note in draft.notes if note.is_fold]
    stretches: list[list[Turn]] = []
    needed, spare_lines = draft.size - target, line_budget - draft.notes_tokens(_tool_notes(draft))
    lines: list[Line] = []
    for number, turn in draft.steps(end):
        if needed <= 0:
            break
        if not _can_remove_calls(draft, number, turn) or any(note.start <= turn.start < note.end for note in summaries):
            continue
        lines += (own := tool_lines(draft, turn))
        cost = sum(line_tokens(draft, line) for line in own) if spare_lines > 0 else 0
        spare_lines -= cost
        needed -= draft.tokens_at(_leaving(draft, turn)) - cost
        if stretches and stretches[-1][-1].end == turn.start:
            stretches[-1].append(turn)
        else:
            stretches.append([turn])

    trial = draft.copy()
    for stretch in stretches:
        _remove_calls(trial, stretch, lines)
    _collapse(trial, line_budget)
    if trial.size < draft.size:
        draft.adopt(trial)


def remove_step_calls(draft: Draft, number: int) -> bool:
    """Lifts one step, and says whether it could."""
    turn = draft.history.turns[number]
    if can := _can_remove_calls(draft, number, turn) and not any(
        n.is_fold for n in draft.notes_within(turn.start, turn.end)
    ):
        _remove_calls(draft, [turn], tool_lines(draft, turn))
    return can


def tools_note(draft: Draft, start: int, end: int, lines: Iterable[Line]) -> Note:
    listed, lasting = split_lasting(line for line in lines if start <= line.position < end)
    return make_note(draft, "tools", start, end, "\n".join(line.text for line in listed), listed, lasting)


def _tool_notes(draft: Draft) -> list[Note]:
    return [note for note in draft.notes if note.kind == "tools"]


def _can_remove_calls(draft: Draft, number: int, turn: Turn) -> bool:
    if not draft.shown(turn, Kind.CALL) or draft.must_stay(number):
        return False
    if draft.policy.required and draft.shown(turn, Kind.REASONING) and draft.shown(turn, Kind.REPLY):
        return False
    # The reply may cite what a provider's own tool found. Approvals are of no use without their calls.
    parts = draft.history.parts
    own = {"", *(parts[at].call_id for at in draft.shown(turn, Kind.CALL))}
    return all(
        parts[at].call_id in own and (parts[at].name or not parts[at].text) for at in draft.shown(turn, Kind.OPAQUE)
    )


def _leaving(draft: Draft, turn: Turn) -> list[int]:
    parts = draft.history.parts
    words = (Kind.REPLY, Kind.PROSE, Kind.CONTEXT)
    return [at for at in turn.positions if parts[at].kind not in words or not parts[at].text.strip()]


def _remove_calls(draft: Draft, stretch: Sequence[Turn], lines: list[Line]) -> None:
    """One note follows the whole stretch, so that the model's words never run straight into a step that is whole."""
    start, end = stretch[0].start, stretch[-1].end
    touching = [note for note in _tool_notes(draft) if note.start <= end and start <= note.end]
    start, end = min([start, *(note.start for note in touching)]), max([end, *(note.end for note in touching)])
    own = [line for line in lines if stretch[0].start <= line.position < stretch[-1].end]
    draft.drop(at for turn in stretch for at in _leaving(draft, turn))
    draft.replace_notes(touching, [tools_note(draft, start, end, [*lines_of(touching), *own])])


def _collapse(draft: Draft, budget: int) -> None:
    """The oldest lines give way to their note's one handle, so that the lists never grow without bound."""
    notes = _tool_notes(draft)
    listed = newest_within(draft, [line for note in notes for line in note.lines], budget)
    lasting = newest_within(draft, [line for note in notes for line in note.lasting], LASTING_BUDGETS * budget)
    kept = {*listed, *lasting}
    for note in notes:
        if not kept.issuperset(lines := lines_of([note])):
            draft.replace_notes([note], [tools_note(draft, note.start, note.end, (x for x in lines if x in kept))])
