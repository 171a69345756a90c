"""Decides how deep a plan goes, and which of the newest turns it spares.

    target = fixed + newest + chosen

*Fixed* is what no plan removes, such as the prompts, and *newest* is the newest step. *Chosen* is for older steps left
whole, replies, notes and excerpts. It is most of the host's target, but at most half of the way left to the trigger.

With a room of 64,000 the trigger is 54,400 and the target 19,200. If 500 are fixed and the newest step has 200, then
17,664 are chosen, and the target stands. With 10,000 fixed, it is raised to 27,864.
"""

from collections.abc import Callable
from typing import Literal, TypeAlias

from turnfold_engine.base.parts import Kind
from turnfold_engine.history.turns import Turn
from turnfold_engine.metering.budget import Budget
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import can_shorten, is_reply
from turnfold_engine.pruning.ladder.stage import Limits
from turnfold_engine.pruning.ladder.tuning import TUNING

Spared: TypeAlias = Literal["recent steps", "newest turn", "nothing"]

_REPLY_TOKENS = 40  # for its opening, and as many again for a closing question
_LAST_STEPS = 2  # These steps before the newest are spared if small, since a file is read in pages and then acted on.


def limits_of(draft: Draft, budget: Budget, spared: Spared = "recent steps", *, has_excerpts: bool = True) -> Limits:
    history, turns = draft.history, draft.history.turns
    newest = len(turns) - 1
    shown = [turns[number] for number in draft.turns_shown(0, len(turns))]
    outside_steps = {at for turn in shown if turn.role != "step" for at in turn.positions} - draft.host_texts
    if draft.policy.bypass_summaries:  # Then all that the model wrote stays whole.
        replies = sum(draft.tokens_at(draft.shown(turn, Kind.REPLY)) for turn in shown[:-1])
    else:
        replies = sum(least_reply_tokens(draft, turn) for turn in shown[:-1] if is_reply(draft, turn))
    fixed = draft.tokens_at(draft.protected | outside_steps) + replies

    def prunable(turn: Turn) -> int:
        return draft.tokens_at(at for at in turn.positions if at not in draft.protected and at not in outside_steps)

    def tool_tokens(turn: Turn) -> int:
        return sum(history.tokens[at] for tool in turn.tools for at in tool.positions)

    # A newest step that cannot fit will be truncated, so it is no reason to give up the rest of the context.
    space, whole = max(0, budget.fit - fixed), prunable(turns[newest]) if spared != "nothing" else 0
    kept = whole if whole < space else space // 3
    way = max(budget.trigger - fixed - kept, min((space - kept) / 2, budget.trigger))
    chosen = max(0, int(min(budget.nominal * TUNING.chosen, way * TUNING.most_chosen)))
    target = max(budget.target, fixed + kept + chosen)

    tail = newest + (spared == "nothing")
    if spared == "recent steps":
        # With no excerpts to take it, the space goes to whole steps.
        allowance = (target - fixed - kept) * (TUNING.tail if has_excerpts else 1 - TUNING.last_steps)
        tail = _reach_back(turns, newest, prunable, allowance)
        last_steps = _reach_back(turns, newest, prunable, TUNING.last_steps * way / 2 - kept)
        tail = min(tail, max(newest - _LAST_STEPS, last_steps))
        last_prompts = draft.prompts[-2:]
        if last_prompts and sum(map(prunable, turns[last_prompts[0] :])) <= chosen * TUNING.last_steps:
            tail = min(tail, last_prompts[0])
        if draft.policy.attachments and draft.prompts:  # A file in an older prompt is not fixed: it can become a link.
            older = (history.turn_at(at) + 1 for at in outside_steps.intersection(history.attachments))
            tail = max([tail, *(number for number in older if number <= last_prompts[0])])
    tail = max([tail, *(history.turn_at(note.end) for note in draft.notes if note.handle)])
    recent = min(tail, _reach_back(turns, len(turns), tool_tokens, budget.recent_tools))
    excess = whole - kept
    return Limits(
        fit=budget.fit + excess,
        trigger=fixed + whole + int(way),
        target=target + excess,
        chosen=chosen,
        tail=tail,
        recent=recent,
        recent_tokens=budget.recent_tools,
        excess=excess,
        may_cut_prompts=spared != "recent steps",
    )


def least_reply_tokens(draft: Draft, turn: Turn) -> int:
    """About what a step's reply takes at its shortest. A text with citations, for one, cannot be shortened."""
    texts = draft.shown(turn, Kind.REPLY)
    if not texts and is_reply(draft, turn):  # With no words to stand for it, a provider's own block stays whole.
        return draft.tokens_at(turn.positions)
    reasoning = draft.shown(turn, Kind.REASONING) if draft.policy.required else []
    cut = {at: _REPLY_TOKENS * (1 + ("?" in draft.text_at(at)[-400:])) for at in texts if can_shorten(draft, at)}
    least = (min(cut.get(at, draft.tokens[at]), draft.tokens[at]) for at in texts)
    return sum(least) + draft.tokens_at(reasoning)


def _reach_back(turns: list[Turn], end: int, tokens: Callable[[Turn], int], allowance: float) -> int:
    """The first of the turns before `end` that together stay within an allowance."""
    while end and (allowance := allowance - tokens(turns[end - 1])) >= 0:
        end -= 1
    return end
