"""The stages that shrink old skills, the host's replaced texts and failed calls in their places."""

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import DROP
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.stubs import stub_host_text, stub_input_and_result, stub_result
from turnfold_engine.pruning.ladder.stage import StageContext


def stub_skills(context: StageContext) -> None:
    """Stubs the skills that were loaded for earlier requests, and system messages that a later one replaces."""
    draft, parts = context.draft, context.draft.history.parts
    for fact in draft.answered(min(context.limits.tail, draft.live_request or 0)):
        if fact.kind == "skill":
            stub_result(draft, fact, wording.SKILL_REMARK)
    replaced = sorted(at for at in draft.host_texts if parts[at].kind is Kind.SYSTEM and at not in draft.edits)
    if not replaced:
        return
    staying = {part.text for at, part in enumerate(parts) if part.kind is Kind.SYSTEM and at not in draft.host_texts}
    for at in replaced:
        if parts[at].text in staying:
            draft.put(at, DROP)
        else:
            stub_host_text(draft, at)


def drop_failed_inputs(context: StageContext) -> None:
    """Removes the arguments of old calls that failed, and keeps the line that says why."""
    for fact in context.draft.answered(context.limits.tail):
        if fact.ending == "failed":
            stub_input_and_result(context.draft, fact)
