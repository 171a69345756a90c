"""Shrinks a tool call and its result in place, leaving one line that describes them."""

from turnfold_engine.base.parts import Json, Part, to_json
from turnfold_engine.base.plan import DROP, Edit, Line, Section
from turnfold_engine.history.conventions import arguments, error_summary_line, has_failed
from turnfold_engine.history.turns import Tool
from turnfold_engine.model_text import wording
from turnfold_engine.plans.archive import original
from turnfold_engine.pruning.edits.draft import Draft

_TARGET_CHARS = 120
_ERROR_CHARS = 300
_LEAST_SAVING = 10
_SECTIONS: dict[str, Section] = {"read": "read", "edit": "changed"}


def describe(draft: Draft, tool: Tool, *, input_shown: bool) -> Line:
    """The line that gives a tool call's name, target and status, and the handles that recall what is not shown."""
    parts = draft.history.parts
    call = None if tool.call is None else parts[tool.call]
    result = None if tool.result is None else parts[tool.result]
    target = draft.conventions.target(call) if call else ""
    subject = wording.plain_name(call.name if call else wording.UNKNOWN_TOOL)
    if target:
        subject += f" {wording.quoted(target, _TARGET_CHARS)}"
    section = _SECTIONS.get(draft.conventions.kind(call), "ran") if call else "ran"

    if result is None:
        status = wording.NO_RESULT
    elif has_failed(result):
        status, section = wording.failure(error_summary_line(result.text), _ERROR_CHARS), "failed"
    else:
        status = wording.SUCCEEDED
    if call and draft.conventions.of(call).note:
        section = "note"
    result_handle = original(result).handle if result and result.text else ""
    input_handle = original(call).handle if call and not input_shown and _target_only(draft, call) != call.input else ""
    media = [(draft.history.attachments[at].info.media_type, original(parts[at]).handle) for at in tool.attachments]
    text = wording.tool_line(subject, status, result_handle, input_handle, media)
    return Line(tool.positions[0], section, text, subject)


def stub_result(draft: Draft, tool: Tool, remark: str = "") -> None:
    is_stubbed = tool.result in draft.edits and draft.edits[tool.result].action == "stub"
    if _can_stub(draft, tool) and not is_stubbed:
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


def _can_stub(draft: Draft, tool: Tool) -> bool:
    if tool.result is None or draft.is_dropped(tool.result):
        return False
    result = draft.history.parts[tool.result]
    kept = not draft.protected.isdisjoint((tool.result, *tool.attachments))
    return not (kept or result.fixed or wording.is_stub(result.text))


def _stub(draft: Draft, tool: Tool, remark: str, *, input_shown: bool) -> dict[int, Edit]:
    assert tool.result is not None
    line = describe(draft, tool, input_shown=input_shown).text
    edits = {at: DROP for at in tool.attachments if at not in draft.edits}
    return edits | {tool.result: Edit("stub", wording.stub(line, remark))}


def _put_if_smaller(draft: Draft, edits: dict[int, Edit]) -> None:
    if draft.saving(edits) >= _LEAST_SAVING:
        draft.put_all(edits)


def _target_only(draft: Draft, call: Part) -> Json:
    argument = draft.conventions.target_argument(call)
    short = argument is not None and len(draft.conventions.target(call)) <= _TARGET_CHARS
    return {argument: arguments(call)[argument]} if argument and short else {}
