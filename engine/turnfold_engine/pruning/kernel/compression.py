"""Turns the model's ranges into blocks, or says why not."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.kernel_memory import KernelMemory
from turnfold_engine.model_text import wording
from turnfold_engine.model_text.kernel_texts import Texts, labelled, range_name
from turnfold_engine.pruning.edits.consequences import renumber_citations, void_bound_reasoning
from turnfold_engine.pruning.edits.folds import Fold
from turnfold_engine.pruning.kernel.calls import compress_calls, remember_answer, remove_calls
from turnfold_engine.pruning.kernel.ranges import TOP_TIER, Ranges, listed
from turnfold_engine.pruning.kernel.repair import normalize_ref
from turnfold_engine.pruning.ladder.planner import write_block
from turnfold_engine.pruning.ladder.replay_or_plan import CallState, Served, finish_plan, open_round_warnings
from turnfold_protocol.base import Notice
from turnfold_protocol.kernel import CompressRange, CompressResult, RangeRefusal, RefusalCode

_NAMED_ERRORS = 4
_TOPIC_CHARS = 80
_SUMMARY_ERRORS = ("summary-too-short", "summary-too-long", "no-saving")  # The range itself was good.


class Compressed(NamedTuple):
    memory: KernelMemory
    result: CompressResult
    served: Served | None = None  # It is None when no block was made.


class _Rejected(Exception):
    def __init__(self, code: RefusalCode, **values: object) -> None:
        self.code, self.values = code, values


def compress(
    state: CallState, ranges: Ranges, wanted: Sequence[CompressRange], texts: Texts, call_id: str | None
) -> Compressed:
    """Accepts or rejects each range by itself, and writes the blocks into `ranges.draft`."""
    if not wanted:
        return reject_unreadable(state.record.kernel, "the list of ranges is empty", ranges, texts, call_id)
    memory, draft = replace(state.record.kernel, refs=ranges.refs), ranges.draft
    made: list[str] = []
    errors, warnings, tokens = [], [], 0
    for asked in wanted:
        try:
            fold, was_trimmed = _resolve(ranges, asked, len(memory.blocks), made)
            handle = _make_block(ranges, fold, asked, ref := f"b{len(memory.blocks) + 1}")
        except _Rejected as rejected:
            name = range_name(*(wording.plain_name(normalize_ref(end)) for end in (asked.start_ref, asked.end_ref)))
            message = texts(f"error.{rejected.code}", **{"range": name, "ref": name, **rejected.values})
            errors.append(RangeRefusal(code=rejected.code, message=message))
            continue
        made.append(ref)
        tokens += fold.tokens
        memory = replace(memory, blocks=(*memory.blocks, handle))
        if was_trimmed or fold.staying:
            warnings.append(Notice(code="protected-kept", message=f"Protected content stayed out of {ref}."))
    if not made:
        return _reject(memory, errors, ranges, texts, call_id)

    earlier, scale, path = state.served.plan, state.budget.scale, state.options.transcript_path
    draft.replace_notes([note for note in draft.notes if note.kind == "nudge"], [])
    remove_calls(draft, compress_calls(draft.history, 0))  # The view is changing, so the prompt cache is lost anyway.
    renumber_citations(earlier, draft)
    void_bound_reasoning(earlier, draft, path)
    length, trigger = len(draft.history.messages), earlier.trigger or state.budget.fit
    served = finish_plan(earlier, draft, transcript_path=path, transcribed=length, trigger=trigger, unseen=True)
    errors, lines = _explained(errors, ranges, texts)
    details = [texts("refused.partly"), *lines] if errors else []
    text = "\n".join([texts("done", blocks=", ".join(made)), *details])
    memory = replace(memory, rejects=memory.rejects if errors else 0).lowered_to(scale.real(served.view.tokens))
    result = CompressResult(
        blocks_created=len(made),
        block_ids=made,
        tokens_compressed=round(tokens * scale.slope),
        errors=errors,
        warnings=warnings + open_round_warnings(state, served.plan),
        text=text,
        state=memory.state,
    )
    return Compressed(remember_answer(memory, call_id, result), result, served)


def reject_unreadable(
    memory: KernelMemory, cause: str, ranges: Ranges | None, texts: Texts, call_id: str | None
) -> Compressed:
    """`ranges` is None when no history is held, so that nothing can be said about what would work."""
    error = RangeRefusal(code="unreadable", message=texts("error.unreadable", cause=cause))
    return _reject(memory, [error], ranges, texts, call_id)


def _reject(
    memory: KernelMemory, errors: list[RangeRefusal], ranges: Ranges | None, texts: Texts, call_id: str | None
) -> Compressed:
    memory = replace(memory, rejects=memory.rejects + 1, refs=ranges.refs if ranges else memory.refs)
    errors, lines = _explained(errors, ranges, texts)
    text = texts.feedback("\n".join([texts("refused"), *lines]), memory.rejects)
    result = CompressResult(
        blocks_created=0, block_ids=[], tokens_compressed=0, errors=errors, warnings=[], text=text, state=memory.state
    )
    return Compressed(remember_answer(memory, call_id, result), result)


def _explained(errors: list[RangeRefusal], ranges: Ranges | None, texts: Texts) -> tuple[list[RangeRefusal], list[str]]:
    """Adds what would work now to each error. The lines for the model give that advice only once."""
    lines = list(dict.fromkeys(error.message for error in errors))[:_NAMED_ERRORS]
    bad_ranges = [error for error in errors if error.code not in _SUMMARY_ERRORS]
    if not (bad_ranges and ranges):
        return errors, lines
    if offers := listed(ranges.offers()):
        name = "refused.form" if errors[0].code == "unreadable" else "refused.retry"
        advice = texts(name, **ranges.placeholders(offers))
    elif bad_ranges == errors:
        advice = texts("refused.final")
    else:
        return errors, lines
    advised = [
        replace(error, message=f"{error.message} {advice}") if error in bad_ranges else error for error in errors
    ]
    return advised, [*lines, advice]


def _resolve(ranges: Ranges, asked: CompressRange, blocks_made: int, siblings: list[str]) -> tuple[Fold, bool]:
    """The range, widened to whole steps and kept out of the newest turns, and whether that shortened it."""
    refs = [normalize_ref(asked.start_ref), normalize_ref(asked.end_ref)]
    ends = [_turns(ranges, ref, blocks_made, siblings) for ref in refs]
    first, end = min(first for first, _ in ends), max(end for _, end in ends)
    # Two ranges of one call may end and start in the same step. It goes to the one that came first.
    for note in ranges.draft.notes:
        if note.ref in siblings and note.ref not in refs:
            taken = range(ranges.draft.history.turn_at(note.start), ranges.draft.history.turn_at(note.end))
            first, end = taken.stop if first in taken else first, taken.start if end - 1 in taken else end
    if first >= end:
        raise _Rejected("already-covered")
    recent = ranges.first_recent
    fold = ranges.fold(first, min(end, recent)) if first < recent else None
    size, least = ranges.characters(fold) if fold else 0, ranges.least_characters
    if fold and (size >= least or any(note.kind == "block" for note in fold.notes)):
        return fold, end > recent
    steps = [turn for turn in ranges.draft.history.turns[first:end] if turn.role == "step"]
    if steps and all(ranges.draft.notes_within(turn.start, turn.end) for turn in steps):
        raise _Rejected("already-covered")
    if fold is None or end > recent:
        raise _Rejected("protected")
    raise _Rejected("range-too-small", size=size, limit=least)


def _turns(ranges: Ranges, ref: str, blocks_made: int, siblings: list[str]) -> tuple[int, int]:
    """The turns that a ref names: the first, and one past the last."""
    history, folds = ranges.draft.history, [note for note in ranges.draft.notes if note.is_fold]
    kind, number = ref[:1], int(ref[1:]) if ref[1:].isdecimal() and len(ref) < 16 else 0
    if kind == "b" and 0 < number <= blocks_made:
        if block := next((note for note in folds if note.ref == ref), None):
            return history.turn_at(block.start), history.turn_at(block.end)
        # It was merged into another, or else the host went back to before it.
        is_merged = any(note.tier != 1 for note in folds)
        raise _Rejected("already-covered" if is_merged else "unknown-ref", ref=ref)
    index = ranges.refs.index(number, len(history.messages)) if kind == "m" else None
    if index is None:
        raise _Rejected("unknown-ref", ref=wording.plain_name(ref) or '""')
    position = history.starts[index]
    if any(note.start <= position < note.end and note.ref not in siblings for note in folds):
        raise _Rejected("already-covered", ref=ref)
    return history.turn_at(position), history.turn_at(position) + 1


def _make_block(ranges: Ranges, fold: Fold, asked: CompressRange, ref: str) -> str:
    """Gives the block's handle."""
    draft, settings, summary = ranges.draft, ranges.settings, asked.summary.strip()
    if len(summary) < max(1, settings.min_summary_chars):
        raise _Rejected("summary-too-short", size=len(summary), limit=settings.min_summary_chars)
    if len(summary) > settings.max_summary_chars:
        raise _Rejected("summary-too-long", size=len(summary), limit=settings.max_summary_chars)
    trial, label = draft.copy(), labelled(f"Block {ref}", asked.topic, _TOPIC_CHARS)
    note = write_block(trial, fold, label, summary, min(fold.tokens // 3, ranges.budget.target // 2))
    if note is None or trial.size + trial.notes_tokens([note]) >= draft.size:
        raise _Rejected("no-saving")
    below = max((old.tier for old in fold.notes if old.kind == "block"), default=0)
    trial.replace_notes([], [replace(note, ref=ref, tier=min(below + 1, TOP_TIER))])
    draft.adopt(trial)
    return note.handle
