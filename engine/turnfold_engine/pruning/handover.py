"""For a host that cuts its own history: where to cut, and the text that stands for what goes."""

from collections.abc import Callable

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import DROP, Edit
from turnfold_engine.base.record import Record
from turnfold_engine.model_text import handover_entries, note_text, wording
from turnfold_engine.model_text.handover_entries import Entry, Reason, framed_entry, plain_entry, reply_entry
from turnfold_engine.model_text.note_text import ACTS, Rank
from turnfold_engine.model_text.recovery import reworded, way_back
from turnfold_engine.plans.archive import label
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import LEAST_REPLY_CHARS
from turnfold_engine.pruning.edits.user_side import written_by_host
from turnfold_engine.pruning.ladder import planner, replay_or_plan
from turnfold_engine.pruning.ladder.limits import limits_of
from turnfold_engine.pruning.ladder.ranking import carried_options
from turnfold_engine.pruning.ladder.selection import select, written
from turnfold_protocol.base import Notice

_VOIDED = Notice(
    code="reasoning-voided",
    message="The messages from `firstKeptIndex` on have bound reasoning, which the cut voids. "
    "Remove it from them, or have the provider drop it.",
)
_MOST_SHARE = 0.7  # of the trigger; above this size, older entries are truncated or removed
_CARRIED_SHARE = 0.06  # of the trigger, for the notes of an earlier handover
_ESSENTIAL_SHARE = 0.25  # of the trigger, for what cannot be had again in those
_CLIPPED_CHARS = 600
WORDS = (Kind.PROSE, Kind.CONTEXT)


def propose_cut(state: replay_or_plan.CallState) -> replay_or_plan.Proposal | None:
    """Proposes a plan whose raw tail is what the host keeps. Returns None when there is nothing to cut."""
    draft = replay_or_plan.draft_without_nudges(state)
    if not draft.history.turns:
        return None
    limits, newest = limits_of(draft, state.budget), len(draft.history.turns) - 1
    # The host wants even a short history cut, so later and later cuts are tried.
    earliest = min(limits.tail, newest) if state.budget.recent_tools else newest
    cuts = (_whole_messages(draft, wanted) for wanted in (earliest, draft.live_request or 0, newest))
    useful = (each for each in cuts if any(draft.steps(each)) or draft.notes_within(0, draft.history.turn_start(each)))
    if (cut := next(useful, None)) is None:
        return None
    limits = limits._replace(tail=cut, recent=cut, target=limits.target - limits.excess)
    excerpts = [stage.name for stage in state.options.stages if stage.name == planner.WORKING_SET]
    draft.keeps_calls = False
    planner.plan(draft, limits, [planner.RUNS, planner.PREFIX, *excerpts])
    _make_text_only(draft, draft.history.turn_start(cut))
    return replay_or_plan.Proposal("forced", draft, limits)


def cut_warnings(served: replay_or_plan.Served) -> list[Notice]:
    """The host keeps its own messages, so no plan can take out the reasoning that the cut voids."""
    history, plan, _ = served
    kept = history.parts[history.starts[plan.tail] :]
    return [_VOIDED] if plan.policy.bound and any(part.kind is Kind.REASONING for part in kept) else []


def _whole_messages(draft: Draft, wanted: int) -> int:
    """The nearest earlier turn that a history can begin with."""
    history = draft.history
    for number in range(wanted, 0, -1):
        start = history.turn_start(number)
        if history.starts[history.index_of(start)] == start and draft.ties.can_cut(number):
            return number
    return 0


def _make_text_only(draft: Draft, end: int) -> None:
    """Files become handles, and what only a provider can read goes."""
    for at, part in enumerate(draft.history.parts[:end]):
        if at in draft.edits:
            continue
        is_encrypted = part.kind is Kind.COMPACTION and not part.hides_past
        if part.media:
            draft.put(at, Edit("link", wording.attachment_stub(part.media.media_type, part.handle)))
        elif part.kind is Kind.OPAQUE or is_encrypted:
            draft.put(at, DROP)
        elif part.kind in WORDS and part.text and not part.fixed:
            draft.put(at, Edit("clip", part.text))  # The text stays whole, but an edit gets it archived.


def handover_text(served: replay_or_plan.Served, record: Record) -> tuple[str, Record]:
    """The text, and the record with what it takes to know that text again."""
    history, plan, _ = served
    draft, end = Draft(history, plan.policy, plan, plan.transcript_path), history.starts[plan.tail]
    # A note stands where its result would, or else after the last of the user's words that it covers.
    notes = [note for note in plan.notes if note.start < end and note.handle]
    own = (Entry(note.text.replace(note_text.CARRIED, "", 1), note.handle, True, note.ranks) for note in notes)
    placed = list(zip((note.at if note.call_id and note.at else note.end - 1 for note in notes), own, strict=True))
    footer = ""
    for at in range(history.starts[history.first_seen], end):
        part, text = history.parts[at], draft.text_at(at)
        is_tool = part.kind in (Kind.CALL, Kind.RESULT)
        is_work = is_tool and at not in draft.pinned and bool(draft.notes_within(at, at + 1))
        if not text or is_work or part.kind in (Kind.SYSTEM, Kind.REASONING):
            continue
        handle = part.handle
        if part.kind in WORDS and (earlier := handover_entries.read(part.text, handle, record.handovers)) is not None:
            placed += [(at, entry) for entry in _carried_over(draft, at, earlier, plan.trigger)]
            footer += handover_entries.EARLIER_SUMMARY_FOOTER.format(handle=handle)
        else:
            placed.append((at, _entry(draft, at, text, handle)))
    entries = [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
    limit, count = int(_MOST_SHARE * plan.trigger), history.reader.tokenizer.count
    if not plan.policy.bypass_summaries:
        remaining = _newest_within(_clipped_to(entries, limit, count), limit, count)
        if left_out := len(entries) - len(remaining):
            footer += handover_entries.LEFT_OUT_FOOTER.format(count=left_out)
        entries = remaining
    # Code can be read again, so it has only the room that all else leaves.
    excerpts = [Entry(note.text, "") for note in plan.notes if note.kind == "working-set" and note.start <= end]
    if sum(count(entry.text) for entry in (*entries, *excerpts)) <= limit:
        entries += excerpts
    footer += way_back(plan.transcript_path, plan.policy.recovery)
    text = reworded(handover_entries.write(entries, footer), plan.policy.recovery)
    ranks = tuple(entry.ranks for entry in entries if entry.is_note)
    return text, record.having_handed_over(handover_entries.digest_of_body(text), ranks)


def _entry(draft: Draft, position: int, text: str, handle: str) -> Entry:
    history = draft.history
    number, kind = history.turn_at(position), history.parts[position].kind
    if kind in WORDS or history.turns[number].role == "user":
        is_fixed = number == draft.live_request or position in draft.pinned
        is_from_user = kind is Kind.PROSE and not written_by_host(history.parts[position], draft.policy)
        return Entry(plain_entry(text if is_from_user else mask(text), is_from_user=is_from_user), handle, is_fixed)
    if kind is Kind.REPLY and position not in draft.pinned:
        return Entry(reply_entry(text, is_shortened=position in draft.edits), handle)
    is_todo = position in draft.pinned and position in _todo_lists(draft)
    reason: Reason = "todo" if is_todo else "protected" if position in draft.pinned else "kept"
    heading = label(history, position).partition(": ")[2]
    return Entry(framed_entry(reason, heading, mask(text)), handle, is_fixed=reason != "kept")


def _todo_lists(draft: Draft) -> set[int]:
    """The positions of the pinned todo calls and their results."""
    history = draft.history
    tools = (tool for number in set(map(history.turn_at, draft.pinned)) for tool in history.turns[number].tools)
    todos = (x for x in tools if x.call in draft.pinned and draft.conventions.kind(history.parts[x.call]) == "todo")
    return {at for tool in todos for at in tool.positions}


def _carried_over(draft: Draft, position: int, earlier: list[Entry], trigger: int) -> list[Entry]:
    """The entries of an earlier handover that still apply. Its notes share a small budget, so none pile up."""
    notes = _shortened_notes(earlier, trigger)
    chars = LEAST_REPLY_CHARS * 2
    earlier = [notes.get(at) or handover_entries.shortened(entry, chars) for at, entry in enumerate(earlier)]
    is_todo_stale = bool(_todo_lists(draft))
    is_live = draft.live_request in (None, draft.history.turn_at(position))
    request = [entry for entry in earlier if entry.is_from_user][-1:] if is_live else []
    return [
        entry._replace(is_fixed=entry in request or entry.is_kept_as("todo"))
        for entry in earlier
        if entry.text and not entry.is_kept_as("kept")
        if not (is_todo_stale and entry.is_kept_as("todo"))
    ]


def _shortened_notes(entries: list[Entry], trigger: int) -> dict[int, Entry]:
    """What becomes of each entry that is a note, by its number. Its text is empty if it keeps nothing."""
    read = {at: note_text.read(entry.text, entry.ranks, at) for at, entry in enumerate(entries) if entry.is_note}
    options = carried_options([each for own in read.values() for each in own], 1)
    kept = set(written(select(options, int(trigger * _CARRIED_SHARE), int(trigger * _ESSENTIAL_SHARE))))
    shortened = {}
    for at, own in read.items():
        entry, staying = entries[at], [each for each in own if each in kept]
        lost = sum(each.rank in ACTS and each not in kept for each in own) + note_text.acts_left_out_in(entry.text)
        staying += [note_text.Entry(at, Rank.FRAME, note_text.acts_left_out(lost))] * bool(lost)
        text, ranks = note_text.write("run", entry.handle, staying) if staying else ("", "")
        shortened[at] = Entry(text, entry.handle, False, ranks)
    return shortened


def _clipped_to(entries: list[Entry], limit: int, count: Callable[[str], int]) -> list[Entry]:
    """Truncate the largest plain entries first, and only as far as needed, so that short instructions stay whole."""
    entries, tokens = list(entries), [count(entry.text) for entry in entries]
    excess = sum(tokens) - limit
    for at in sorted(range(len(entries)), key=lambda at: -tokens[at]):
        text, handle, is_fixed, _ = entries[at]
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
