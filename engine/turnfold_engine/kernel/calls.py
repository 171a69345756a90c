"""The model's `compress` calls, as they come back in the history."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.conventions import is_compress, is_refusal
from turnfold_engine.editing.draft import Draft
from turnfold_engine.editing.lifting import lift_step
from turnfold_engine.editing.stubs import shrink
from turnfold_engine.kernel.memory import Answer, KernelMemory
from turnfold_engine.kernel.texts import Texts
from turnfold_engine.parts import Part
from turnfold_engine.plans.plan import Edit
from turnfold_engine.reading.history import History
from turnfold_engine.reading.turns import Tool
from turnfold_protocol.kernel import CompressResult

_OPENING_CHARS = 60
_KEPT_UNCLAIMED = 8


class CompressCall(NamedTuple):
    turn: int
    tool: Tool
    result: int
    key: str


def compress_calls(history: History, position: int) -> Iterator[CompressCall]:
    """Those answered at or after a position."""
    for number in range(history.turn_at(position), len(history.turns)):
        for tool in history.turns[number].tools:
            if tool.call is None or tool.result is None or tool.result < position:
                continue
            if is_compress(call := history.parts[tool.call]):
                has_id = call.call_id != call.name  # Gemini may give none
                yield CompressCall(number, tool, tool.result, call.call_id if has_id else f"@{tool.call}")


def remembered(memory: KernelMemory, call_id: str | None, result: CompressResult) -> KernelMemory:
    """So that a call which was run here is not counted again when the history shows its result."""
    said = (result.text, *(error.message for error in result.errors[:1]))
    openings = tuple(text.strip().partition("\n")[0][:_OPENING_CHARS] for text in said)
    answer = Answer(call_id, openings, bool(result.blocks_created))
    memory = replace(memory, unclaimed=(*memory.unclaimed, answer)[-_KEPT_UNCLAIMED:])
    return memory.having_counted(call_id, answer.made_block) if call_id else memory


def take_in(draft: Draft, memory: KernelMemory, position: int, texts: Texts) -> KernelMemory:
    """Counts the calls that the host refused by itself, words their results, and takes spent calls out."""
    for call in compress_calls(draft.history, position):
        result = draft.history.parts[call.result]
        answer = _answer_to(call, result, memory)
        if answer:
            at = memory.unclaimed.index(answer)
            memory = replace(memory, unclaimed=memory.unclaimed[:at] + memory.unclaimed[at + 1 :])
            memory = memory.having_counted(call.key, answer.made_block)
        elif call.key in memory.calls:
            pass
        elif is_refusal(result):
            memory = replace(memory, rejects=memory.rejects + 1).having_counted(call.key, False)
            _word_refusal(draft, call, memory.rejects, texts)
        else:  # a success from before this record began, or one that the host told in its own words
            is_ours = any(each.made_block for each in memory.unclaimed)
            memory = replace(memory, rejects=memory.rejects if is_ours else 0).having_counted(call.key, is_ours)
        if memory.calls[call.key]:
            _take_out(draft, call)
    return replace(memory, unclaimed=tuple(each for each in memory.unclaimed if not each.made_block))


def clear_out(draft: Draft) -> None:
    """Earlier calls are of no more use. They wait for a change that costs the cache anyway."""
    for call in compress_calls(draft.history, 0):
        _take_out(draft, call)


def _take_out(draft: Draft, call: CompressCall) -> None:
    if draft.is_dropped(call.result) or call.result in draft.protected:
        return
    is_alone = len(draft.history.turns[call.turn].tools) == 1
    if not (is_alone and lift_step(draft, call.turn)):
        shrink(draft, call.tool)


def _answer_to(call: CompressCall, result: Part, memory: KernelMemory) -> Answer | None:
    if call.key in memory.calls:
        return next((answer for answer in memory.unclaimed if answer.call_id == call.key), None)
    return next((answer for answer in memory.unclaimed if any(x in result.text for x in answer.openings)), None)


def _word_refusal(draft: Draft, call: CompressCall, rejects: int, texts: Texts) -> None:
    result = draft.history.parts[call.result]
    text = texts.feedback(result.text, rejects)
    is_worded = result.text.endswith((texts("stop"), texts("stop.short")))
    if text != result.text and not (is_worded or result.fixed or call.result in draft.edits):
        draft.put(call.result, Edit("feedback", text))
