"""The stages that shrink tool items, oldest first."""

from collections.abc import Callable

from turnfold_engine.history.conventions import has_failed
from turnfold_engine.history.turns import Tool
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.call_removal import remove_tool_calls
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.stubs import shrink, stub_input_and_result, stub_result
from turnfold_engine.pruning.ladder.stage import StageContext


def stub_skills(context: StageContext) -> None:
    for tool, call, _ in context.draft.answered_tools(context.limits.tail):
        if context.draft.conventions.kind(call) == "skill":
            stub_result(context.draft, tool, wording.SKILL_REMARK)


def drop_failed_inputs(context: StageContext) -> None:
    """Removes the arguments of old calls that failed, and keeps the line that says why."""
    for tool, _, result in context.draft.answered_tools(context.limits.tail):
        if has_failed(result):
            stub_input_and_result(context.draft, tool)


def prune_old_tools(context: StageContext) -> None:
    _prune(context, context.limits.recent)


def prune_remaining_tools(context: StageContext) -> None:
    _prune(context, context.limits.working)


def _prune(context: StageContext, end: int) -> None:
    """Results go first: they are the bulk, and the calls that remain say what was done."""
    _each_tool(context, end, stub_result)
    if not context.is_done:
        remove_tool_calls(context.draft, end, context.limits.target, context.limits.notes)
    _each_tool(context, end, shrink)


def _each_tool(context: StageContext, end: int, prune: Callable[[Draft, Tool], None]) -> None:
    for _, turn in context.draft.steps(end):
        if context.is_done:
            return
        for tool in turn.tools:
            prune(context.draft, tool)
