"""Removes the arguments of old calls that failed, and keeps the line that says why."""

from turnfold_engine.conventions import has_failed
from turnfold_engine.editing.stubs import stub_input_and_result
from turnfold_engine.ladder.stage import Climb


def drop_failed_inputs(climb: Climb) -> None:
    for tool, _, result in climb.draft.answered_tools(climb.limits.tail):
        if has_failed(result):
            stub_input_and_result(climb.draft, tool)
