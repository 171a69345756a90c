"""Stubs the text of skills that were loaded earlier."""

from turnfold_engine.editing.stubs import stub_result
from turnfold_engine.ladder.stage import Climb


def stub_skills(climb: Climb) -> None:
    for tool, call, _ in climb.draft.answered_tools(climb.limits.tail):
        if climb.draft.conventions.kind(call) == "skill":
            stub_result(climb.draft, tool, "load the skill again to follow it")
