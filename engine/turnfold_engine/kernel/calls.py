"""The model's `compress` calls, as they come back in the history."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.conventions import is_compress, is_refusal
from turnfold_engine.editing.draft import Draft
from turnfold_engine.editing.lifting import lift_step
from turnfold_engine.editing.stubs import shrink
from turnfold_engine.kernel.memory import KernelMemory
from turnfold_engine.kernel.texts import Texts
from turnfold_engine.plans.plan import Edit
from turnfold_engine.reading.history import History
from turnfold_engine.reading.turns import Tool

_UNCLAIMED_CHARS = 60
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


def remembered(memory: KernelMemory, call_id: str | None, made_block: bool, text: str) -> KernelMemory:
    """So that a call which was run here is not counted again when the history shows its result."""
    if call_id:
        return memory.having_counted(call_id, made_block)
    if made_block:
        return memory
    return replace(memory, unclaimed=(*memory.unclaimed, text[:_UNCLAIMED_CHARS])[-_KEPT_UNCLAIMED:])


def take_in(draft: Draft, memory: KernelMemory, position: int, texts: Texts) -> KernelMemory:
    """Counts the calls that the host refused by itself, words their results, and takes spent calls out."""
    for call in compress_calls(draft.history, position):
        result = draft.history.parts[call.result]
        if call.key not in memory.calls:
            ours = next((at for at, opening in enumerate(memory.unclaimed) if opening in result.text), None)
            if ours is not None:
                memory = replace(memory, unclaimed=memory.unclaimed[:ours] + memory.unclaimed[ours + 1 :])
            elif is_refusal(result):
                memory = replace(memory, rejects=memory.rejects + 1)
                text = texts.feedback(result.text, memory.rejects)
                is_worded = result.text.endswith((texts("stop"), texts("stop.short")))
                if text != result.text and not is_worded and not result.fixed and call.result not in draft.edits:
                    draft.put(call.result, Edit("feedback", text))
            elif result.text.startswith(texts("done").partition("$")[0]) and memory.rejects and not memory.blocks:
                memory = replace(memory, rejects=0)  # a success from before this record began
            memory = memory.having_counted(call.key, ours is None and not is_refusal(result) and bool(memory.blocks))
        if memory.calls[call.key]:
            _take_out(draft, call)
    return memory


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
