"""Stubs the text of skills that were loaded earlier."""

from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.stubs import stub_result
from turnfold_engine.pruning.ladder.stage import StageContext


def stub_skills(context: StageContext) -> None:
    for tool, call, _ in context.draft.answered_tools(context.limits.tail):
        if context.draft.conventions.kind(call) == "skill":
            stub_result(context.draft, tool, wording.SKILL_REMARK)
