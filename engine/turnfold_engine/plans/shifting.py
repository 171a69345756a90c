"""Carries a plan over a change in the middle of its history: a new system message, a sliding window, or an edit.

The edits and notes of the messages that did not change move to their new positions. A note outlives messages that were
only deleted. It does not go on describing a step that was rewritten.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.alignment import Stretch, shared_stretches
from turnfold_engine.base.hashing import DIGEST_BYTES
from turnfold_engine.base.plan import Ledger, Note, Plan
from turnfold_engine.history.history import History
from turnfold_engine.plans.matching import Match, best_match, covering
from turnfold_engine.plans.snapshot import with_id


class _Span(NamedTuple):
    """The old positions of whole turns that did not change."""

    start: int
    end: int
    shift: int


def find_plan(plans: Sequence[Plan], history: History) -> Match:
    """The best match by prefix, unless another plan covers more of the history once it is shifted."""
    best = best_match(plans, history)
    covered = 0 if best.is_too_late else best.shared
    for plan in plans:
        if plan is best.plan and best.is_whole:
            break
        if min(plan.length, len(history.messages)) > covered and len(plan.part_counts) == plan.length:
            stretches = shared_stretches(plan.digests, history.digests)
            shared = sum(each.length for each in stretches)
            found = _shifted(plan, history, stretches) if shared > covered else best
            if found is not best and not found.plan.is_empty and found.holds_for(history):
                best, covered = found, shared
    return best


def _shifted(plan: Plan, history: History, stretches: list[Stretch]) -> Match:
    spans = _spans(plan, history, stretches)
    rewritten = _rewritten(history, spans)
    edits = {at: edit for old, edit in plan.edits.items() if (at := _moved(spans, old)) is not None}
    notes: list[Note] = []
    undone: list[Note] = []
    for note in plan.notes:
        if moved := _moved_note(note, spans):
            (undone if _is_stale(note, rewritten) else notes).append(moved)
    edits = {at: edit for at, edit in edits.items() if not any(note.start <= at < note.end for note in undone)}

    # Whatever follows the last shared message is left in the plan, for `adapt` to treat as a rewind.
    last = stretches[-1]
    old_end, shared = last.old + last.length, last.new + last.length
    head = covering(plan, history, shared)
    moved_end = _moved(spans, plan.ledger.end - 1)
    shifted = replace(
        plan,
        digests=head.digests + plan.digests[old_end * DIGEST_BYTES :],
        part_counts=head.part_counts + plan.part_counts[old_end:],
        edits=edits,
        notes=tuple(notes),
        tail=max(0, plan.tail + shared - old_end),
        settled=max(0, plan.settled + shared - old_end),
        lineage=(),
        ledger=Ledger() if rewritten or moved_end is None else Ledger(plan.ledger.handle, moved_end + 1),
        transcribed=max(0, plan.transcribed + shared - old_end),
    )
    prefix = stretches[0].length if stretches[0][:2] == (0, 0) else 0
    undone_at = min((note.start for note in undone), default=None)
    return Match(with_id(shifted), shared, history.starts[prefix], undone_at)


def _spans(plan: Plan, history: History, stretches: list[Stretch]) -> list[_Span]:
    """A turn that changed in part is left out, or a call could stay removed while its result came back."""
    old_starts, spans = list(accumulate(plan.part_counts, initial=0)), []
    for old, new, length in stretches:
        start, end = history.starts[new], history.starts[new + length]
        shift = start - old_starts[old]
        start = history.turn_start(history.turn_at(start - 1) + 1) if start else 0
        is_last = old == stretches[-1].old
        end = old_starts[-1] + shift if is_last else history.turn_start(history.turn_at(end))
        if start < end:
            spans.append(_Span(start - shift, end - shift, shift))
    return spans


def _rewritten(history: History, spans: list[_Span]) -> list[range]:
    """The old positions between spans, wherever the history now has a step in their place."""
    gaps = []
    for before, after in zip([_Span(0, 0, 0), *spans], spans, strict=False):
        turns = history.turns[history.turn_at(before.end + before.shift) : history.turn_at(after.start + after.shift)]
        if any(turn.role == "step" for turn in turns):
            gaps.append(range(before.end, after.start))
    return gaps


def _moved(spans: list[_Span], position: int) -> int | None:
    at = bisect_right(spans, position, key=attrgetter("start")) - 1
    return position + spans[at].shift if at >= 0 and position < spans[at].end else None


def _moved_note(note: Note, spans: list[_Span]) -> Note | None:
    """Gives None if nothing is left of the turns that the note follows."""
    first = min(note.start, note.end - 1)  # A note with an empty range still follows a part.
    if not (inside := [span for span in spans if span.start < note.end and first < span.end]):
        return None
    end = min(note.end, inside[-1].end) + inside[-1].shift
    start = end if note.start == note.end else max(note.start, inside[0].start) + inside[0].shift
    lines = (
        replace(line, position=_moved(spans, line.position) or start, end=(_moved(spans, line.end - 1) or end - 1) + 1)
        for line in note.lines
    )
    sources = tuple(at for old in note.sources if (at := _moved(spans, old)) is not None)
    at = None if note.at is None else _moved(spans, note.at)
    return replace(note, start=start, end=end, at=at, lines=tuple(lines), sources=sources)


def _is_stale(note: Note, rewritten: list[range]) -> bool:
    """The working set draws on every step before it."""
    return any(gap.start < note.end and (note.start < gap.stop or note.kind == "working-set") for gap in rewritten)
