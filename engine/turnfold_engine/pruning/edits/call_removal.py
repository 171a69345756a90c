"""Takes calls and results out of their steps, leaving the model's words and a user-side list of the calls."""

from collections.abc import Iterable, Sequence

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line, Note
from turnfold_engine.history.turns import Turn
from turnfold_engine.pruning.edits import notes, ties
from turnfold_engine.pruning.edits.draft import Draft


def remove_tool_calls(draft: Draft, end: int, target: int, line_budget: int) -> None:
    """Removes the calls of the steps before turn `end`, oldest first, until the draft is within `target` tokens."""
    folds = [note for note in draft.notes if note.is_fold]
    stretches: list[list[Turn]] = []
    needed, spare_lines = draft.size - target, line_budget - draft.notes_tokens(_tool_notes(draft))
    lines: list[Line] = []
    for number, turn in draft.steps(end):
        if needed <= 0:
            break
        if not _can_remove_calls(draft, number, turn) or any(note.start <= turn.start < note.end for note in folds):
            continue
        lines += (own := notes.tool_lines(draft, turn))
        cost = sum(notes.line_tokens(draft, line) for line in own) if spare_lines > 0 else 0
        spare_lines -= cost
        needed -= draft.tokens_at(_removable(draft, turn)) - cost
        if stretches and stretches[-1][-1].end == turn.start:
            stretches[-1].append(turn)
        else:
            stretches.append([turn])

    trial = draft.copy()
    for stretch in stretches:
        _remove_calls(trial, stretch, lines)
    _truncate_lists(trial, line_budget)
    if trial.size < draft.size:
        draft.adopt(trial)


def remove_step_calls(draft: Draft, number: int) -> bool:
    """Removes one step's calls, and returns whether it could."""
    turn = draft.history.turns[number]
    is_folded = any(note.is_fold for note in draft.notes_within(turn.start, turn.end))
    if is_folded or not _can_remove_calls(draft, number, turn):
        return False
    _remove_calls(draft, [turn], notes.tool_lines(draft, turn))
    return True


def tools_note(draft: Draft, start: int, end: int, lines: Iterable[Line]) -> Note:
    listed, lasting = notes.split_lasting(line for line in lines if start <= line.position < end)
    return notes.make_note(draft, "tools", start, end, "\n".join(line.text for line in listed), listed, lasting)


def _tool_notes(draft: Draft) -> list[Note]:
    return [note for note in draft.notes if note.kind == "tools"]


def _can_remove_calls(draft: Draft, number: int, turn: Turn) -> bool:
    shown = [draft.history.parts[at] for at in turn.positions if not draft.is_dropped(at)]
    return ties.can_lose_calls(shown, draft.policy) and not draft.must_stay(number)


def _removable(draft: Draft, turn: Turn) -> list[int]:
    parts = draft.history.parts
    words = (Kind.REPLY, Kind.PROSE, Kind.CONTEXT)
    return [at for at in turn.positions if parts[at].kind not in words or not parts[at].text.strip()]


def _remove_calls(draft: Draft, stretch: Sequence[Turn], lines: list[Line]) -> None:
    """Writes one note after the whole stretch, so that a reply without its calls never adjoins an intact step."""
    start, end = stretch[0].start, stretch[-1].end
    touching = [note for note in _tool_notes(draft) if note.start <= end and start <= note.end]
    start, end = min([start, *(note.start for note in touching)]), max([end, *(note.end for note in touching)])
    own = [line for line in lines if stretch[0].start <= line.position < stretch[-1].end]
    draft.drop(at for turn in stretch for at in _removable(draft, turn))
    draft.replace_notes(touching, [tools_note(draft, start, end, [*notes.lines_of(touching), *own])])


def _truncate_lists(draft: Draft, budget: int) -> None:
    """Removes the oldest lines from the lists of calls, to bound their size. Each note's handle still recalls them."""
    lists = _tool_notes(draft)
    listed = notes.newest_within(draft, [x for note in lists for x in note.lines], budget)
    lasting = notes.newest_within(draft, [x for note in lists for x in note.lasting], notes.LASTING_BUDGETS * budget)
    kept = {*listed, *lasting}
    for note in lists:
        if not kept.issuperset(lines := notes.lines_of([note])):
            draft.replace_notes([note], [tools_note(draft, note.start, note.end, (x for x in lines if x in kept))])
