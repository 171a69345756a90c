"""The stages that shrink tool items and the host's own texts, oldest first."""

from collections.abc import Callable

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import DROP
from turnfold_engine.history.outcomes import has_failed
from turnfold_engine.history.turns import Tool, Turn
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.call_removal import removable_positions, removable_turns, remove_tool_calls
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.notes import is_ended_skill, lasting_lines, remove_lasting
from turnfold_engine.pruning.edits.stubs import shrink, stub_host_text, stub_input_and_result, stub_result
from turnfold_engine.pruning.ladder.stage import StageContext

_STUB_TOKENS = 30  # About what a stub takes.


def stub_skills(context: StageContext) -> None:
    """Stubs the skills that were loaded for earlier requests, and system messages that a later one replaces."""
    draft, parts = context.draft, context.draft.history.parts
    for tool, call, _ in draft.answered_tools(min(context.limits.tail, draft.live_request or 0)):
        if draft.conventions.kind(call) == "skill":
            stub_result(draft, tool, wording.SKILL_REMARK)
    remove_lasting(draft, [line for line in lasting_lines(draft, "skill") if is_ended_skill(draft, line)])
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
    for tool, _, result in context.draft.answered_tools(context.limits.tail):
        if has_failed(result):
            stub_input_and_result(context.draft, tool)


def prune_old_tools(context: StageContext) -> None:
    _prune(context, context.limits.recent)


def prune_remaining_tools(context: StageContext) -> None:
    _prune(context, context.limits.working)


def _prune(context: StageContext, end: int) -> None:
    """Results go first: they are the bulk, and the calls that remain say what was done."""
    draft, limits = context.draft, context.limits
    # Calls that must go even with every result stubbed are removed at once, so that no stub is written in vain.
    turns = removable_turns(draft, end)
    by_stubs = [_saving_by_stubs(draft, turn) for turn in turns]
    if (needed := draft.size - sum(by_stubs) - limits.target) > 0:
        _remove_oldest(context, turns, needed, by_stubs)
    _each_tool(context, end, stub_result)
    if not context.is_done:
        turns = removable_turns(draft, end)
        _remove_oldest(context, turns, draft.size - limits.target, [0] * len(turns))
    _each_tool(context, end, shrink)


def _saving_by_stubs(draft: Draft, turn: Turn) -> int:
    calls = {tool.call for tool in turn.tools}
    bulk = (
        at for at in turn.positions if at in draft.host_texts or (draft.history.parts[at].call_id and at not in calls)
    )
    return sum(max(0, draft.tokens[at] - _STUB_TOKENS) for at in bulk)


def _remove_oldest(context: StageContext, turns: list[Turn], needed: int, counted: list[int]) -> None:
    """Removes calls until `needed` tokens are saved, beyond those already `counted` for each turn."""
    draft, limits = context.draft, context.limits
    needed += max(0, limits.notes - draft.notes_tokens(note for note in draft.notes if note.kind == "tools"))
    chosen = []
    for turn, tokens in zip(turns, counted, strict=True):
        if needed <= 0:
            break
        chosen.append(turn)
        needed -= draft.tokens_at(removable_positions(draft, turn)) - tokens
    if chosen:
        remove_tool_calls(draft, chosen, limits.notes, limits.lasting)


def _each_tool(context: StageContext, end: int, prune: Callable[[Draft, Tool], None]) -> None:
    draft = context.draft
    for number in draft.prunable_turns(end):
        if context.is_done:
            return
        turn = draft.history.turns[number]
        for tool in turn.tools:
            prune(draft, tool)
        for at in draft.host_texts.intersection(turn.positions):
            stub_host_text(draft, at)
