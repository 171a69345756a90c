"""Drops old reasoning, where the provider allows it."""

from turnfold_engine.base.parts import Kind
from turnfold_engine.pruning.edits.ties import needs_reasoning
from turnfold_engine.pruning.ladder.stage import StageContext


def drop_reasoning(context: StageContext) -> None:
    draft, parts = context.draft, context.draft.history.parts
    if draft.policy.required:
        return
    # A provider may require the reasoning of the live run's first step, and of the latest step.
    steps = [number for number, _ in draft.steps(len(draft.history.turns))]
    opening = [number for number in steps if number > (draft.live_request or 0)][:1]
    for number, turn in draft.steps(context.limits.tail):
        blocks = draft.shown(turn, Kind.REASONING)
        is_current = draft.live_request is None or number > draft.live_request
        is_tied = needs_reasoning(parts[turn.start : turn.end], is_current=is_current)
        if number not in (*opening, steps[-1]) and draft.protected.isdisjoint(blocks) and not is_tied:
            draft.drop(blocks)
