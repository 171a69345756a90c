"""What the view shows before the cut, as one text. System messages are the host's to keep."""

from collections.abc import Callable, Iterator

from turnfold_engine.base.parts import Kind
from turnfold_engine.model_text import wording
from turnfold_engine.plans.archive import label, original
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.handover.entries import Entry, Reason, kept, read, words, written
from turnfold_engine.pruning.ladder.replay_or_plan import Served, draft_of

_MOST_SHARE = 0.7  # of the trigger; past it, the user's older words give way
_CLIPPED_CHARS = 600
WORDS = (Kind.PROSE, Kind.CONTEXT)


def handover_text(served: Served) -> str:
    history, plan, _ = served
    draft, end = draft_of(served, plan.policy, plan.transcript_path), history.starts[plan.tail]
    placed = [(note.end - 0.5, Entry(note.text, note.handle, True)) for note in plan.notes if note.start < end]
    footer = ""
    for at in range(history.starts[history.first_seen], end):
        part, edit = history.parts[at], plan.edits.get(at)
        text = edit.text if edit else part.text
        if not text or part.kind in (Kind.SYSTEM, Kind.REASONING):
            continue
        handle = original(part).handle
        if part.kind in WORDS and (earlier := read(part.text, handle)) is not None:
            placed += [(at, entry) for entry in _carried(draft, at, earlier)]
            footer += f"\n[turnfold: for the summary before this one, recall {handle}]"
        else:
            placed.append((at, _entry(draft, at, text, handle)))
    entries = [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
    if not plan.policy.bypass_summaries:
        most, count = int(_MOST_SHARE * plan.trigger), history.reader.tokenizer.count
        remaining = _newest_within(_clipped_to(entries, most, count), most, count)
        if left_out := len(entries) - len(remaining):
            footer += f"\n[turnfold: {left_out} older messages were left out; they can be searched for and recalled]"
        entries = remaining
    return written(entries, footer + wording.citation(plan.transcript_path))


def _entry(draft: Draft, position: int, text: str, handle: str) -> Entry:
    history = draft.history
    number, kind = history.turn_at(position), history.parts[position].kind
    if kind in WORDS or history.turns[number].role == "user":
        is_fixed = number == draft.live_request or position in draft.pinned
        return Entry(words(text, is_users=kind is Kind.PROSE), handle, is_fixed)
    reason = _reason(draft, position)
    return Entry(kept(reason, label(history, position).partition(": ")[2], text), handle, reason != "kept")


def _reason(draft: Draft, position: int) -> Reason:
    if position not in draft.pinned:
        return "kept"
    return "todo" if position in _todo_lists(draft) else "protected"


def _todo_lists(draft: Draft) -> Iterator[int]:
    """The positions of those that are protected."""
    history = draft.history
    for number in {history.turn_at(at) for at in draft.pinned}:
        for tool in history.turns[number].tools:
            if tool.call in draft.pinned and draft.conventions.kind(history.parts[tool.call]) == "todo":
                yield from tool.positions


def _carried(draft: Draft, position: int, earlier: list[Entry]) -> list[Entry]:
    """What still counts of an earlier handover. Of its summaries only the latest does, so that they never pile up."""
    summary = [entry for entry in earlier if wording.is_note(entry.text)][-1:]
    is_todo_stale = any(True for _ in _todo_lists(draft))
    is_live = draft.live_request in (None, draft.history.turn_at(position))
    request = [entry for entry in earlier if entry.is_users][-1:] if is_live else []
    return [
        entry._replace(is_fixed=entry in request or entry.is_kept_as("todo"))
        for entry in earlier
        if entry in summary or not (wording.is_note(entry.text) or entry.is_kept_as("kept"))
        if not (is_todo_stale and entry.is_kept_as("todo"))
    ]


def _clipped_to(entries: list[Entry], most: int, count: Callable[[str], int]) -> list[Entry]:
    """A huge paste goes before a short instruction, and by no more than is needed."""
    entries, weights = list(entries), [count(entry.text) for entry in entries]
    excess = sum(weights) - most
    for at in sorted(range(len(entries)), key=lambda at: -weights[at]):
        text, handle, is_fixed = entries[at]
        if excess > 0 and entries[at].is_words and not is_fixed and len(text) >= 2 * _CLIPPED_CHARS:
            length = max(_CLIPPED_CHARS, len(text) * (weights[at] - excess) // weights[at] - _CLIPPED_CHARS)
            entries[at] = Entry(wording.clipped(text, length, handle), handle)
            excess -= weights[at] - count(entries[at].text)
    return entries


def _newest_within(entries: list[Entry], most: int, count: Callable[[str], int]) -> list[Entry]:
    """The user's first message stays too, since it sets the task and its rules."""
    excess, remaining = sum(count(entry.text) for entry in entries) - most, []
    first = next((entry for entry in entries if entry.is_users), None)
    for entry in entries:
        if excess > 0 and not entry.is_fixed and entry is not first:
            excess -= count(entry.text)
        else:
            remaining.append(entry)
    return remaining
