"""How deep a plan goes, and which of the newest turns it spares."""

from collections.abc import Callable
from typing import NamedTuple

from turnfold_engine.counting.budget import Budget
from turnfold_engine.editing.draft import Draft
from turnfold_engine.reading.turns import Turn

# Shares of the nominal target.
_WORKING_SHARE = 0.1
_NOTES_SHARE = 0.06
_EXCERPTS_SHARE = 0.7

_MOST_RATIO = 0.5  # of the room, for the nominal target
_AHEAD_SHARE = 0.5  # and of the way to the trigger
_LAST_STEPS = 2  # before the newest: a long file is read in pages, and then acted on
_LAST_STEPS_SHARE = 0.4  # of the way to the trigger, which they may fill with the newest


class Limits(NamedTuple):
    """Sizes are in Turnfold's count. `tail`, `recent` and `working` are the numbers of the first turns spared."""

    fit: int
    target: int
    tail: int  # no ordinary stage touches it
    recent: int  # the recent tool budget
    working: int  # the working minimum
    notes: int  # the size of one summary, and of all tool lines together
    excerpts: int  # the size of the working set
    excess: int  # what the newest turn will have to lose to clipping, whatever else is done

    def from_turn(self, number: int) -> "Limits":
        return self._replace(tail=number, recent=number, working=number)


def limits_of(draft: Draft, budget: Budget) -> Limits:
    history, turns = draft.history, draft.history.turns
    newest = len(turns) - 1
    fixed = draft.weight(
        at for turn in turns if turn.role != "step" for at in turn.positions if at not in draft.protected
    )
    fixed += draft.weight(draft.protected)

    def free(turn: Turn) -> int:
        return sum(history.tokens[at] for at in turn.positions if at not in draft.protected) * (turn.role == "step")

    def tools(turn: Turn) -> int:
        return sum(history.tokens[at] for tool in turn.tools for at in tool.positions)

    # An outsize newest result is no reason to give up the rest of the context.
    space = max(0, budget.fit - fixed)
    whole = (
        draft.weight(at for at in turns[newest].positions if at not in draft.protected) if free(turns[newest]) else 0
    )
    kept = whole if whole < space else space // 3
    # What is kept must leave a long way to the trigger, or the next plan would follow at once.
    ahead = max(budget.trigger - fixed - kept, (space - kept) / 2)
    nominal = min(budget.fit * min(budget.target_ratio, _MOST_RATIO), ahead * _AHEAD_SHARE)
    working, notes, excerpts = (int(nominal * share) for share in (_WORKING_SHARE, _NOTES_SHARE, _EXCERPTS_SHARE))
    for turn_count in range(1, min(_LAST_STEPS, newest) + 1):
        shown = draft.weight(at for turn in turns[newest - turn_count : newest] if free(turn) for at in turn.positions)
        if kept + shown <= _LAST_STEPS_SHARE * (kept + ahead):
            working = max(working, shown)
    target = max(budget.target, fixed + kept + working + notes + excerpts)

    settled = history.turn_at(draft.notes[-1].end) if draft.notes else 0
    first_working = max(settled, _reach_back(turns, newest, free, working))
    tail = max(settled, _reach_back(turns, newest, free, working - min(kept, working // 2)))
    if draft.prompts:
        two_prompts = max(settled, draft.prompts[-2:][0])
        if sum(map(free, turns[two_prompts:])) <= max(working, (target - fixed) // 2):
            tail = two_prompts
    recent = _reach_back(turns, newest, tools, budget.recent_tools - tools(turns[newest]))
    excess = whole - kept
    first_working = min(tail, first_working)
    return Limits(budget.fit, target + excess, tail, min(first_working, recent), first_working, notes, excerpts, excess)


def _reach_back(turns: list[Turn], end: int, weight: Callable[[Turn], int], allowance: int) -> int:
    """The first of the turns before `end` that together stay within an allowance."""
    while end and (allowance := allowance - weight(turns[end - 1])) >= 0:
        end -= 1
    return end
