"""Removes the arguments of old calls that failed, and keeps the line that says why."""

from turnfold_engine.history.conventions import has_failed
from turnfold_engine.pruning.edits.stubs import stub_input_and_result
from turnfold_engine.pruning.ladder.stage import StageContext


def drop_failed_inputs(context: StageContext) -> None:
    for tool, _, result in context.draft.answered_tools(context.limits.tail):
        if has_failed(result):
            stub_input_and_result(context.draft, tool)
