"""Shrinks a tool item where it stands, and words the line that says what it was."""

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
    """Tool, target, status and handles."""
    parts = draft.history.parts
    call = None if tool.call is None else parts[tool.call]
    result = None if tool.result is None else parts[tool.result]
    target = draft.conventions.target(call) if call else ""
    subject = wording.plain_name(call.name if call else "tool")
    if target:
        subject += f" {wording.quoted(target, _TARGET_CHARS)}"
    section = _SECTIONS.get(draft.conventions.kind(call), "ran") if call else "ran"

    if result is None:
        facts = ["no result"]
    elif has_failed(result):
        facts, section = [f"failed with {wording.quoted(error_summary_line(result.text), _ERROR_CHARS)}"], "failed"
    else:
        facts = ["ok"]
    if result and result.text:
        facts.append(f"recall {original(result).handle}")
    if call and not input_shown and _target_only(draft, call) != call.input:
        facts.append(f"input {original(call).handle}")
    for at in tool.attachments:
        facts.append(
            f"{wording.plain_name(draft.history.attachments[at].info.media_type)} {original(parts[at]).handle}"
        )
    if call and draft.conventions.of(call).note:
        section = "note"
    return Line(tool.positions[0], section, f"{subject}: {'; '.join(facts)}", subject)


def stub_result(draft: Draft, tool: Tool, remark: str = "") -> None:
    if _can_stub(draft, tool) and not _is_stubbed(draft, tool):
        _put_if_smaller(draft, _stub(draft, tool, remark, input_shown=tool.call not in draft.edits))


def stub_input_and_result(draft: Draft, tool: Tool) -> None:
    """No marker goes in the arguments, where the model would copy it: the input's handle is in the result's stub."""
    if not _can_stub(draft, tool) or tool.call is None or tool.call in draft.edits or tool.call in draft.protected:
        return
    call = draft.history.parts[tool.call]
    trim = {tool.call: Edit("trim", to_json(_target_only(draft, call)))}
    if not call.fixed and draft.saving(trim) >= _LEAST_SAVING:
        _put_if_smaller(draft, trim | _stub(draft, tool, "", input_shown=False))


def shrink(draft: Draft, tool: Tool) -> None:
    """All that can be done to a tool item whose step stays."""
    stub_input_and_result(draft, tool)
    stub_result(draft, tool)


def _can_stub(draft: Draft, tool: Tool) -> bool:
    if tool.result is None or draft.is_dropped(tool.result):
        return False
    result = draft.history.parts[tool.result]
    kept = not draft.protected.isdisjoint((tool.result, *tool.attachments))
    return not (kept or result.fixed or wording.is_stub(result.text))


def _is_stubbed(draft: Draft, tool: Tool) -> bool:
    return tool.result in draft.edits and draft.edits[tool.result].action == "stub"


def _stub(draft: Draft, tool: Tool, remark: str, *, input_shown: bool) -> dict[int, Edit]:
    assert tool.result is not None
    line = describe(draft, tool, input_shown=input_shown).text
    edits = {at: DROP for at in tool.attachments if at not in draft.edits}
    return edits | {tool.result: Edit("stub", wording.stub(f"{line}; {remark}" if remark else line))}


def _put_if_smaller(draft: Draft, edits: dict[int, Edit]) -> None:
    if draft.saving(edits) >= _LEAST_SAVING:
        draft.put_all(edits)


def _target_only(draft: Draft, call: Part) -> Json:
    argument = draft.conventions.target_argument(call)
    short = argument is not None and len(draft.conventions.target(call)) <= _TARGET_CHARS
    return {argument: arguments(call)[argument]} if argument and short else {}
