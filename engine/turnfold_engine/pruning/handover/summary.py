"""Turns the view before the cut into one text. System messages are left out, because the host keeps them."""

from collections.abc import Callable

from turnfold_engine.base.parts import Kind
from turnfold_engine.model_text import handover_entries, wording
from turnfold_engine.model_text.handover_entries import Entry, Reason, framed_entry, plain_entry
from turnfold_engine.plans.archive import label, original
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.ladder.replay_or_plan import Served, draft_of

_MOST_SHARE = 0.7  # of the trigger; above this size, older entries are truncated or removed
_CLIPPED_CHARS = 600
WORDS = (Kind.PROSE, Kind.CONTEXT)


def handover_text(served: Served) -> str:
    history, plan, _ = served
    draft, end = draft_of(served, plan.policy, plan.transcript_path), history.starts[plan.tail]
    # Notes are listed first, so the stable sort below puts each before the part at the position where it ends.
    placed = [(note.end, Entry(note.text, note.handle, is_fixed=True)) for note in plan.notes if note.start < end]
    footer = ""
    for at in range(history.starts[history.first_seen], end):
        part, edit = history.parts[at], plan.edits.get(at)
        text = edit.text if edit else part.text
        if not text or part.kind in (Kind.SYSTEM, Kind.REASONING):
            continue
        handle = original(part).handle
        if part.kind in WORDS and (earlier := handover_entries.read(part.text, handle)) is not None:
            placed += [(at, entry) for entry in _carried_over(draft, at, earlier)]
            footer += handover_entries.earlier_summary_footer(handle)
        else:
            placed.append((at, _entry(draft, at, text, handle)))
    entries = [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
    if not plan.policy.bypass_summaries:
        limit, count = int(_MOST_SHARE * plan.trigger), history.reader.tokenizer.count
        remaining = _newest_within(_clipped_to(entries, limit, count), limit, count)
        if left_out := len(entries) - len(remaining):
            footer += handover_entries.left_out_footer(left_out)
        entries = remaining
    return handover_entries.write(entries, footer + wording.citation(plan.transcript_path))


def _entry(draft: Draft, position: int, text: str, handle: str) -> Entry:
    history = draft.history
    number, kind = history.turn_at(position), history.parts[position].kind
    if kind in WORDS or history.turns[number].role == "user":
        is_fixed = number == draft.live_request or position in draft.pinned
        return Entry(plain_entry(text, is_from_user=kind is Kind.PROSE), handle, is_fixed)
    reason = _reason(draft, position)
    return Entry(framed_entry(reason, label(history, position).partition(": ")[2], text), handle, reason != "kept")


def _reason(draft: Draft, position: int) -> Reason:
    if position not in draft.pinned:
        return "kept"
    return "todo" if position in _todo_lists(draft) else "protected"


def _todo_lists(draft: Draft) -> set[int]:
    """The positions of the pinned todo calls and their results."""
    history, positions = draft.history, set()
    for number in {history.turn_at(at) for at in draft.pinned}:
        for tool in history.turns[number].tools:
            if tool.call in draft.pinned and draft.conventions.kind(history.parts[tool.call]) == "todo":
                positions.update(tool.positions)
    return positions


def _carried_over(draft: Draft, position: int, earlier: list[Entry]) -> list[Entry]:
    """The entries of an earlier handover that still apply. Only its last summary is kept, so none pile up."""
    summary = [entry for entry in earlier if wording.is_note(entry.text)][-1:]
    is_todo_stale = bool(_todo_lists(draft))
    is_live = draft.live_request in (None, draft.history.turn_at(position))
    request = [entry for entry in earlier if entry.is_from_user][-1:] if is_live else []
    return [
        entry._replace(is_fixed=entry in request or entry.is_kept_as("todo"))
        for entry in earlier
        if entry in summary or not (wording.is_note(entry.text) or entry.is_kept_as("kept"))
        if not (is_todo_stale and entry.is_kept_as("todo"))
    ]


def _clipped_to(entries: list[Entry], limit: int, count: Callable[[str], int]) -> list[Entry]:
    """Truncate the largest plain entries first, and only as far as needed, so that short instructions stay whole."""
    entries, tokens = list(entries), [count(entry.text) for entry in entries]
    excess = sum(tokens) - limit
    for at in sorted(range(len(entries)), key=lambda at: -tokens[at]):
        text, handle, is_fixed = entries[at]
        if excess > 0 and entries[at].is_plain and not is_fixed and len(text) >= 2 * _CLIPPED_CHARS:
            length = max(_CLIPPED_CHARS, len(text) * (tokens[at] - excess) // tokens[at] - _CLIPPED_CHARS)
            entries[at] = Entry(wording.clipped(text, length, handle), handle)
            excess -= tokens[at] - count(entries[at].text)
    return entries


def _newest_within(entries: list[Entry], limit: int, count: Callable[[str], int]) -> list[Entry]:
    """Remove the oldest entries until the rest fit. The user's first message stays, since it sets the task."""
    excess, remaining = sum(count(entry.text) for entry in entries) - limit, []
    first = next((entry for entry in entries if entry.is_from_user), None)
    for entry in entries:
        if excess > 0 and not entry.is_fixed and entry is not first:
            excess -= count(entry.text)
        else:
            remaining.append(entry)
    return remaining
