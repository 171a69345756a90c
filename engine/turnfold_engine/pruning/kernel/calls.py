"""Finds the model's `compress` calls in the history, counts their rejections, and removes those that are done."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.kernel_memory import Answer, KernelMemory, Refs
from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Edit, Note
from turnfold_engine.history.conventions import is_compress
from turnfold_engine.history.history import History
from turnfold_engine.history.outcomes import is_failed_compress
from turnfold_engine.history.turns import Tool
from turnfold_engine.model_text import note_text
from turnfold_engine.model_text.kernel_texts import STOP_AT, Texts
from turnfold_engine.model_text.note_text import Entry, Rank
from turnfold_engine.plans.archive import range_handle
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import is_reply, place_notes, placed
from turnfold_engine.pruning.edits.protection import compress_tools
from turnfold_engine.pruning.edits.stubs import shrink
from turnfold_protocol.kernel import CompressResult

_OPENING_CHARS = 60
_KEPT_UNCLAIMED = 8


class CompressCall(NamedTuple):
    turn: int
    tool: Tool
    result: int
    call_id: str  # empty where the format gives none


def compress_calls(history: History, position: int) -> Iterator[CompressCall]:
    """The `compress` calls whose result is at or after a position."""
    for start, tool in history.scan(compress_tools):
        if tool.call is not None and tool.result is not None and tool.result >= position:
            call, number = history.parts[tool.call], history.turn_at(start)
            yield CompressCall(number, tool, tool.result, "" if call.call_id == call.name else call.call_id)


def remember_answer(memory: KernelMemory, call_id: str | None, result: CompressResult) -> KernelMemory:
    """Record the kernel's answer, so that the call is not counted again when the history shows its result."""
    texts = (result.text, *(error.message for error in result.errors[:1]))
    openings = tuple(text.strip().partition("\n")[0][:_OPENING_CHARS] for text in texts)
    answer = Answer(call_id, openings, bool(result.blocks_created))
    memory = replace(memory, unclaimed=(*memory.unclaimed, answer)[-_KEPT_UNCLAIMED:])
    return memory.having_counted(call_id, answer.made_block) if call_id else memory


def count_compress_calls(draft: Draft, memory: KernelMemory, position: int, unsent: int, texts: Texts) -> KernelMemory:
    """Count the calls that the host rejected itself, add feedback to their results, and remove successful calls.

    Calls from `position` on are new to the kernel. Those before `unsent` were in an earlier view, so are not edited.
    """
    calls, spent = list(compress_calls(draft.history, 0)), []
    first_with_id = {call.call_id: call for call in reversed(calls) if call.call_id}
    for call in (call for call in calls if call.result >= position):
        # Some models give every call the same id, and some give none.
        has_own_id = first_with_id.get(call.call_id) is call
        key = call.call_id if has_own_id else _key_by_position(call, draft.history, memory.refs)
        result = draft.history.parts[call.result]
        if answer := _answer_to(call, result, memory, is_counted=key in memory.calls):
            memory = memory.having_claimed(answer).having_counted(key, answer.made_block)
        elif key in memory.calls:
            pass
        elif is_failed_compress(result):
            memory = replace(memory, rejects=memory.rejects + 1).having_counted(key, False)
            if call.result >= unsent:
                _add_rejection_feedback(draft, call, memory.rejects, texts)
        else:  # it succeeded before this record began, or the host reworded the kernel's answer
            is_ours = any(each.made_block for each in memory.unclaimed)
            memory = replace(memory, rejects=memory.rejects if is_ours else 0).having_counted(key, is_ours)
        if memory.calls[key] and call.result >= unsent:
            spent.append(call)
    if spent:
        # After a success, an earlier order to stop is removed too, since it would contradict the next nudge.
        stale = [call for call in calls if call.result < spent[-1].result and _says_stop(draft, call, texts)]
        remove_calls(draft, [*stale, *spent], texts("spent"))
    return replace(memory, unclaimed=tuple(each for each in memory.unclaimed if not each.made_block))


def remove_calls(draft: Draft, calls: Iterable[CompressCall], remark: str = "") -> None:
    for call in calls:
        is_removable = not draft.is_dropped(call.result) and call.result not in draft.protected
        if is_removable and not _remove_step(draft, call.turn, remark):
            shrink(draft, draft.work.of(call.tool))
    place_notes(draft)


def _remove_step(draft: Draft, number: int, remark: str) -> bool:
    """Removes a step that only called `compress`, if it can. No note lists it, or the model would recall it."""
    history, turn = draft.history, draft.history.turns[number]
    before = [history.turns[each] for each in draft.turns_shown(draft.first_turn, number)[-1:]]
    after = [history.turns[each].role for each in draft.turns_shown(number + 1, len(history.turns))[:1]]
    follows_calls = any(each.role == "step" and not is_reply(draft, each) for each in before)
    keeps_order = follows_calls or (any(each.role == "user" for each in before) and after != ["user"])
    only_compresses = all(tool.call is not None and is_compress(history.parts[tool.call]) for tool in turn.tools)
    if not (keeps_order and only_compresses and draft.leaving_together([number])):
        return False
    if draft.policy.bypass_summaries and draft.shown(turn, Kind.REPLY):
        return False
    draft.drop(turn.positions)
    if not draft.notes_within(turn.start, turn.end):
        bare = (note for note in draft.notes if note.kind == "tools" and len(note.ranks) <= 2)
        touching = [note for note in bare if note.end == turn.start]
        start = touching[0].start if touching else turn.start
        handle = range_handle(history, start, turn.end)
        text, ranks = note_text.write("tools", handle, [Entry(start, Rank.FRAME, remark)] * bool(remark))
        note = Note("tools", start, turn.end, handle, text, ranks=ranks, made_at=len(history.messages))
        draft.replace_notes(touching, [placed(draft, note)])
    return True


def _key_by_position(call: CompressCall, history: History, refs: Refs) -> str:
    index = history.index_of(call.result)
    return f"{refs.ref(index)}+{call.result - history.starts[index]}"


def _answer_to(call: CompressCall, result: Part, memory: KernelMemory, *, is_counted: bool) -> Answer | None:
    by_id = [answer for answer in memory.unclaimed if answer.call_id == call.call_id]
    by_text = [answer for answer in memory.unclaimed if any(opening in result.text for opening in answer.openings)]
    return next(iter(by_id if is_counted else by_id + by_text), None)


def _says_stop(draft: Draft, call: CompressCall, texts: Texts) -> bool:
    shown = draft.edits.get(call.result) or draft.history.parts[call.result]
    return texts("stop") in shown.text or texts("stop.short") in shown.text


def _add_rejection_feedback(draft: Draft, call: CompressCall, rejects: int, texts: Texts) -> None:
    result = draft.history.parts[call.result]
    text = texts.feedback(result.text, rejects)
    has_feedback = rejects == STOP_AT and _says_stop(draft, call, texts)  # from `kernel/rejectionFeedback`
    if text != result.text and not (has_feedback or result.fixed or call.result in draft.edits):
        draft.put(call.result, Edit("feedback", text))
