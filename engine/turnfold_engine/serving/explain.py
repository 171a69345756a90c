"""Says what a conversation's stored plans did, and where an original is now. It needs no history."""

from collections.abc import Sequence

from turnfold_engine.base.plan import DROP, NO_PLAN, Note, Plan
from turnfold_engine.base.provenance import Entry, Item
from turnfold_engine.base.record import Record
from turnfold_engine.model_text.recovery import reworded
from turnfold_engine.plans.archive import Original
from turnfold_protocol.base import Notice
from turnfold_protocol.session import ExplainedItem, ExplainedNote, ExplainedPlan, ExplainedStage, ExplainResult, Place

# Any other edit is a stub.
_PLACES: dict[str, Place] = {"drop": "removed", "clip": "truncated", "shorten": "truncated", "link": "linked"}
_NOT_RECORDED = Notice(
    code="not-recorded",
    message="An earlier version of Turnfold made some of these plans. "
    "It did not record when or why it made them, what they saved, or which stage changed each item.",
)


def explain(record: Record, found: Sequence[tuple[Original, str]]) -> ExplainResult:
    """`found` has each original to explain, with its snippet."""
    plan = _latest(record)
    entries = {entry.number: entry for each in reversed(record.plans) for entry in each.provenance.entries}
    current = {entry.number for entry in plan.provenance.entries}
    items = plan.provenance.items if found else []
    return ExplainResult(
        plans=[_explained_plan(entries[number], is_current=number in current) for number in sorted(entries)],
        notes=[_explained_note(plan, note) for note in plan.notes],
        items=[_explained_item(plan, items, original, snippet) for original, snippet in found],
        warnings=[_NOT_RECORDED] if any(entry.reason is None for entry in entries.values()) else [],
    )


def _latest(record: Record) -> Plan:
    return record.plans[0] if record.plans else NO_PLAN


def _explained_plan(entry: Entry, *, is_current: bool) -> ExplainedPlan:
    return ExplainedPlan(
        number=entry.number,
        current=is_current,
        history_messages=entry.messages,
        stages=[ExplainedStage(name=name, saved_tokens=saved) for name, saved in entry.stages.items()],
        reason=entry.reason,
        made_at=entry.made_at,
        tokens_before=entry.tokens_before,
        tokens_after=entry.tokens_after,
        trigger=entry.trigger,
    )


def _explained_note(plan: Plan, note: Note) -> ExplainedNote:
    return ExplainedNote(kind=note.kind, handle=note.handle or None, text=reworded(note.text, plan.policy.recovery))


def _explained_item(plan: Plan, items: list[Item], original: Original, snippet: str) -> ExplainedItem:
    handle = original.handle
    summaries = (line.text for note in plan.notes for line in note.lines)
    if any(handle == note.handle or original.text == note.text for note in plan.notes) or original.text in summaries:
        return ExplainedItem(handle=handle, snippet=snippet, place="shown", kind="note")
    if original.kind == "range":
        return ExplainedItem(handle=handle, snippet=snippet, place="unknown", kind="note")
    # Equal parts share a handle. One that is still shown matters most, and after that the newest.
    copies = [item for item in items if item.handle == handle]
    if (item := max(copies, key=lambda each: (each.position not in plan.edits, each.position), default=None)) is None:
        return ExplainedItem(handle=handle, snippet=snippet, place="unknown")
    if (edit := plan.edits.get(item.position)) is None or edit.action == "cite":
        return ExplainedItem(
            handle=handle, snippet=snippet, place="shown", index=item.index, kind=item.kind, tool=item.tool
        )
    note = next((note for note in plan.notes if note.start <= item.position < note.end and edit == DROP), None)
    return ExplainedItem(
        handle=handle,
        snippet=snippet,
        place="folded" if note and note.is_fold else _PLACES.get(edit.action, "stubbed"),
        index=item.index,
        kind=item.kind,
        tool=item.tool,
        stage=item.stage,
        plan=item.plan,
        note=note.handle if note else None,
        shown_as=reworded(edit.text or _line_citing(note, handle), plan.policy.recovery) or None,
        excerpted=any(item.position in each.sources for each in plan.notes),
    )


def _line_citing(note: Note | None, handle: str) -> str:
    return next((line for line in note.text.splitlines() if handle in line), "") if note else ""
