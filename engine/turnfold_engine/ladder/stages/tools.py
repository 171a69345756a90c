"""Prunes tool items to one line each, oldest first."""

from collections.abc import Callable

from turnfold_engine.editing.draft import Draft
from turnfold_engine.editing.lifting import lift_tools
from turnfold_engine.editing.stubs import shrink, stub_result
from turnfold_engine.ladder.stage import Climb
from turnfold_engine.reading.turns import Tool


def prune_old_tools(climb: Climb) -> None:
    _prune(climb, climb.limits.recent)


def prune_remaining_tools(climb: Climb) -> None:
    _prune(climb, climb.limits.working)


def _prune(climb: Climb, end: int) -> None:
    """Results go first: they are the bulk, and the calls that remain say what was done."""
    _each_tool(climb, end, stub_result)
    if not climb.is_done:
        lift_tools(climb.draft, end, climb.limits.target, climb.limits.notes)
    _each_tool(climb, end, shrink)


def _each_tool(climb: Climb, end: int, prune: Callable[[Draft, Tool], None]) -> None:
    for _, turn in climb.draft.steps(end):
        if climb.is_done:
            return
        for tool in turn.tools:
            prune(climb.draft, tool)
