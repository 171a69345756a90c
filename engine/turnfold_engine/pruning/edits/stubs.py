"""Shrinks a tool call and its result, or a text from the host, in place, leaving one line that describes it."""

from turnfold_engine.base.parts import Json, Part, to_json
from turnfold_engine.base.plan import DROP, Edit
from turnfold_engine.history.conventions import arguments, short_arguments
from turnfold_engine.history.turns import Tool
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.lines import TARGET_CHARS, carried_lines, stub_line

_LEAST_SAVING = 10


def stub_result(draft: Draft, tool: Tool, remark: str = "") -> None:
    """An earlier stub stays, unless there is a remark to make."""
    is_stubbed = tool.result in draft.edits and draft.edits[tool.result].action == "stub"
    if _can_stub(draft, tool) and (remark or not is_stubbed):
        _put_if_smaller(draft, _stub(draft, tool, remark, input_shown=tool.call not in draft.edits))


def stub_input_and_result(draft: Draft, tool: Tool) -> None:
    """The input's handle goes in the result's stub, because a model would imitate a marker in the arguments."""
    if not _can_stub(draft, tool) or tool.call is None or tool.call in draft.edits or tool.call in draft.protected:
        return
    call = draft.history.parts[tool.call]
    trim = {tool.call: Edit("trim", to_json(_target_only(draft, call)))}
    if not call.fixed and draft.saving(trim) >= _LEAST_SAVING:
        _put_if_smaller(draft, trim | _stub(draft, tool, "", input_shown=False))


def shrink(draft: Draft, tool: Tool) -> None:
    """Shrinks a tool call and its result as far as is possible without removing them from their step."""
    stub_input_and_result(draft, tool)
    stub_result(draft, tool)


def stub_host_text(draft: Draft, position: int) -> None:
    """An outline of Turnfold's own is left whole, for a later note to take its lines."""
    part = draft.history.parts[position]
    if position not in draft.edits and not wording.note_body(part.text):
        _put_if_smaller(draft, {position: Edit("stub", wording.host_text_stub(part.handle))})


def _can_stub(draft: Draft, tool: Tool) -> bool:
    if tool.result is None or draft.is_dropped(tool.result):
        return False
    result = draft.history.parts[tool.result]
    kept = not draft.protected.isdisjoint((tool.result, *tool.attachments))
    return not (kept or result.fixed or wording.is_stub(result.text))


def _stub(draft: Draft, tool: Tool, remark: str, *, input_shown: bool) -> dict[int, Edit]:
    assert tool.result is not None
    texts = [wording.stub(stub_line(draft, tool, input_shown=input_shown), remark)]
    texts += (line.text for line in carried_lines(draft, tool))
    edits = {at: DROP for at in tool.attachments if at not in draft.edits}
    return edits | {tool.result: Edit("stub", "\n".join(texts))}


def _put_if_smaller(draft: Draft, edits: dict[int, Edit]) -> None:
    if draft.saving(edits) >= _LEAST_SAVING:
        draft.put_all(edits)


def _target_only(draft: Draft, call: Part) -> Json:
    if (argument := draft.conventions.target_argument(call)) is None:
        return short_arguments(call)
    return {argument: arguments(call)[argument]} if len(draft.conventions.target(call)) <= TARGET_CHARS else {}
