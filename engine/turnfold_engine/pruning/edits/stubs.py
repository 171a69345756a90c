"""Shrinks a tool call and its result, or a text from the host, in place, leaving one line that describes it."""

from turnfold_engine.base.parts import Json, to_json
from turnfold_engine.base.plan import DROP, Edit
from turnfold_engine.history.conventions import arguments, short_arguments
from turnfold_engine.history.facts import Fact
from turnfold_engine.model_text import fact_text, wording
from turnfold_engine.pruning.edits.draft import Draft

_LEAST_SAVING = 10
_MOST_TARGET_CHARS = 400
_LISTED_FILES = 4  # A stub names this many of the files inside a provider's result.


def stub_result(draft: Draft, fact: Fact, remark: str = "") -> None:
    """An earlier stub stays, unless there is a remark to make."""
    is_stubbed = fact.tool.result in draft.edits and draft.edits[fact.tool.result].action == "stub"
    if can_stub(draft, fact) and (remark or not is_stubbed):
        _put_if_smaller(draft, _stub(draft, fact, remark, is_trimmed=fact.tool.call in draft.edits))


def stub_input_and_result(draft: Draft, fact: Fact) -> None:
    """The input's handle goes in the result's stub, because a model would imitate a marker in the arguments."""
    if can_stub(draft, fact) and (trim := _trim(draft, fact, _LEAST_SAVING)):
        _put_if_smaller(draft, trim | _stub(draft, fact, "", is_trimmed=True))


def shrink(draft: Draft, fact: Fact) -> None:
    """Shrinks a tool call and its result as far as is possible without removing them from their step."""
    stub_input_and_result(draft, fact)
    stub_result(draft, fact)


def bare_edits(draft: Draft, fact: Fact, most_input: int, *, has_handle: bool) -> dict[int, Edit]:
    """The same for a call that a note covers. The note has what it carried, so the stub says less.

    An input of up to `most_input` tokens stays whole, so that the model does not learn to leave arguments out.
    """
    if fact.tool.result is None or not can_stub(draft, fact):
        return {}
    edits = _trim(draft, fact, _LEAST_SAVING) if draft.tokens[fact.position] > most_input else {}
    ending = fact.ending if has_handle or not fact.has_worked else ""
    is_trimmed = bool(edits) or fact.position in draft.edits
    said = (f"recall {fact.result.handle}", f"input {fact.call.handle}" * is_trimmed) if has_handle else ()
    stub = Edit("stub", wording.stub(ending, *said))
    saves = draft.saving({fact.tool.result: stub}) >= _LEAST_SAVING
    if edits or saves or fact.tool.attachments or not draft.keeps_calls:
        edits |= {fact.tool.result: stub} | {at: DROP for at in fact.tool.attachments if at not in draft.edits}
    return edits


def stub_host_text(draft: Draft, position: int) -> None:
    part = draft.history.parts[position]
    if position not in draft.edits and not part.fixed:
        _put_if_smaller(draft, {position: Edit("stub", wording.host_text_stub(part.handle))})


def can_stub(draft: Draft, fact: Fact) -> bool:
    tool = fact.tool
    if tool.result is None or draft.is_dropped(tool.result) or fact.result.fixed:
        return False
    return draft.protected.isdisjoint((tool.result, *tool.attachments))


def _trim(draft: Draft, fact: Fact, least_saving: int) -> dict[int, Edit]:
    at = fact.tool.call
    if at is None or at in draft.edits or at in draft.protected or fact.call.fixed:
        return {}
    trim = {at: Edit("trim", to_json(_target_only(draft, fact)))}
    return trim if draft.saving(trim) >= least_saving else {}


def _target_only(draft: Draft, fact: Fact) -> Json:
    """A target is never cut, since a part of a command may mean something else."""
    if (argument := draft.conventions.target_argument(fact.call)) is None or len(fact.target) > _MOST_TARGET_CHARS:
        return short_arguments(fact.call)
    return {argument: arguments(fact.call)[argument]}


def _stub(draft: Draft, fact: Fact, remark: str, *, is_trimmed: bool) -> dict[int, Edit]:
    """The user's words, and what the host says only once, stay beside the stub."""
    tool, history = fact.tool, draft.history
    assert tool.result is not None
    files = [(history.attachments[at].media, history.parts[at]) for at in tool.attachments]
    files += zip(fact.result.embedded[:_LISTED_FILES], fact.result.embedded_parts, strict=False)
    summary = f"{fact_text.subject(fact)}: {fact_text.status(fact)}"
    recall = f"recall {fact.result.handle}" if fact.result.text else ""
    listed = (f"{wording.plain_name(media.media_type)} {part.handle}" for media, part in files)
    texts = [wording.stub(summary, recall, f"input {fact.call.handle}" * is_trimmed, *listed, remark)]
    for each in fact.additions:
        texts.append(fact_text.addition_label(fact, each) + wording.passage(each.text, len(each.text), is_exact=True))
    if fact.kind == "ask" and fact.has_worked and not fact.additions:
        texts.append(fact_text.answer_label(fact) + wording.passage(fact.output, fact_text.MOST_CHARS, is_exact=True))
    texts += (note.text for note in draft.own_notes.get(tool.result, ()))
    drops = {at: DROP for at in tool.attachments if at not in draft.edits}
    return drops | {tool.result: Edit("stub", "\n".join(texts))}


def _put_if_smaller(draft: Draft, edits: dict[int, Edit]) -> None:
    if draft.saving(edits) >= _LEAST_SAVING:
        draft.put_all(edits)
