"""Says what a conversation's stored plans did, and where an original is now. It needs no history, and it blocks."""

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.hashing import HANDLE
from turnfold_engine.base.originals import Original
from turnfold_engine.base.plan import DROP, NO_PLAN, Note, Plan
from turnfold_engine.base.provenance import Entry, Item, unpacked
from turnfold_engine.base.record import Record
from turnfold_engine.serving import reworded
from turnfold_protocol.base import Notice
from turnfold_protocol.session import (
    ExplainedItem,
    ExplainedNote,
    ExplainedPlan,
    ExplainedStage,
    ExplainParams,
    ExplainResult,
    Place,
)
from turnfold_server.service import archive
from turnfold_server.service.ranking import hit_in, search_terms
from turnfold_server.service.storage import RecordStore

_SNIPPET_CHARS = 200
_MASKED_CHARS = 5000  # Text is masked before it is cut, since half a credential may not look like one.
# Any other edit is a stub.
_PLACES: dict[str, Place] = {"drop": "removed", "clip": "truncated", "shorten": "truncated", "link": "linked"}
_NOT_RECORDED = Notice(
    code="not-recorded",
    message="An earlier version of Turnfold made some of these plans. "
    "It did not record when or why it made them, what they saved, or which stage changed each item.",
)


def explain(records: RecordStore, params: ExplainParams, record: Record) -> ExplainResult:
    """Credentials are masked in all that it quotes."""
    plan, found = record.plans[0] if record.plans else NO_PLAN, _asked_about(records, params, record)
    entries = {entry.number: entry for each in reversed(record.plans) for entry in each.provenance.entries}
    current = {entry.number for entry in plan.provenance.entries}
    items = list(map(unpacked, plan.provenance.raw_items)) if found else []
    return ExplainResult(
        plans=[_explained_plan(entries[number], is_current=number in current) for number in sorted(entries)],
        notes=[_explained_note(plan, note) for note in plan.notes],
        items=[_explained_item(plan, items, original, snippet) for original, snippet in found],
        warnings=[_NOT_RECORDED] if any(entry.reason is None for entry in entries.values()) else [],
    )


def _asked_about(records: RecordStore, params: ExplainParams, record: Record) -> list[tuple[Original, str]]:
    """Each original that the query names or finds, with its snippet."""
    key, query = params.session_key, params.query.strip()
    blocks = {f"b{number}" for number in range(1, len(record.kernel.blocks) + 1)}
    if HANDLE.fullmatch(query) or query in blocks:
        named = archive.stored(records, key, query)
        return [(named, mask(archive.page_of(records, key, named, 0, _MASKED_CHARS).text)[:_SNIPPET_CHARS])]
    terms = search_terms(query)
    hits = records.search(key, terms, params.limit) if terms else []
    return [(each, hit_in(each._replace(text=mask(each.text)), terms).snippet) for each in hits]


def _as_shown(plan: Plan, text: str) -> str:
    return mask(reworded(text, plan.policy.recovery))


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
    return ExplainedNote(kind=note.kind, handle=note.handle or None, text=_as_shown(plan, note.text))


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
        shown_as=_as_shown(plan, edit.text or _line_citing(note, handle)) or None,
        excerpted=any(item.position in each.sources for each in plan.notes),
    )


def _line_citing(note: Note | None, handle: str) -> str:
    return next((line for line in note.text.splitlines() if handle in line), "") if note else ""
