"""For a host that cuts its own history: where to cut, and the text that stands for what goes."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby

from msgspec.structs import replace

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import DROP, Edit, Note
from turnfold_engine.model_text import handover_entries, outline_text, wording
from turnfold_engine.model_text.handover_entries import Entry, Reason, framed_entry, plain_entry
from turnfold_engine.model_text.recovery import reworded, way_back
from turnfold_engine.plans.archive import label
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import find_fold, fold_prefix
from turnfold_engine.pruning.edits.notes import lines_of, split_lasting
from turnfold_engine.pruning.edits.outline import fit_outlines
from turnfold_engine.pruning.edits.user_side import written_by_host
from turnfold_engine.pruning.ladder import replay_or_plan
from turnfold_engine.pruning.ladder.stage import Stage, StageContext
from turnfold_protocol.base import Notice

_VOIDED = Notice(
    code="reasoning-voided",
    message="The messages from `firstKeptIndex` on have bound reasoning, which the cut voids. "
    "Remove it from them, or have the provider drop it.",
)
_MOST_SHARE = 0.7  # of the trigger; above this size, older entries are truncated or removed
_CARRIED_SHARE = 0.06  # of the trigger, for the outlines of an earlier handover, and again for the user's answers there
_FRAME_TOKENS = 40
_CLIPPED_CHARS = 600
WORDS = (Kind.PROSE, Kind.CONTEXT)


def propose_cut(state: replay_or_plan.CallState) -> replay_or_plan.Proposal | None:
    """Proposes a plan whose raw tail is what the host keeps. Returns None when there is nothing to cut."""
    draft = replay_or_plan.draft_without_nudges(state)
    if not draft.history.turns:
        return None
    limits, newest = replay_or_plan.limits_of(draft, state.budget), len(draft.history.turns) - 1
    # The host wants even a short history cut, so later and later cuts are tried.
    fold, cut = None, 0
    earliest = min(limits.working, newest) if state.budget.recent_tools else newest
    for wanted in (earliest, draft.live_request or 0, newest):
        if fold is None:
            fold = find_fold(draft, draft.first_turn, cut := _whole_messages(draft, wanted))
    if fold is None:
        return None
    before, limits = draft.copy(), limits.from_turn(cut)
    fold_prefix(draft, fold, limits.notes + limits.excerpts, limits.lasting)
    _make_text_only(draft, draft.history.turn_start(cut))
    _add_working_set(StageContext(draft, limits, lambda _: None, before), state.options.stages)
    return replay_or_plan.Proposal("forced", replay_or_plan.LadderResult(draft, limits, Counter()))


def _add_working_set(context: StageContext, stages: Sequence[Stage]) -> None:
    """Runs the stages that add excerpts back, with the least room that the ladder gives them."""
    draft, room = context.draft, context.limits.excerpts - context.limits.dialogue
    draft.replace_notes([note for note in draft.notes if note.kind == "working-set"], [])
    limits = context.limits._replace(excerpts=room, target=draft.size + room)
    for stage in stages:
        if stage.rank == "keep":
            stage.run(context._replace(limits=limits))


def cut_warnings(served: replay_or_plan.Served) -> list[Notice]:
    """The host keeps its own messages, so no plan can take out the reasoning that the cut voids."""
    history, plan, _ = served
    kept = history.parts[history.starts[plan.tail] :]
    return [_VOIDED] if plan.policy.bound and any(part.kind is Kind.REASONING for part in kept) else []


def _whole_messages(draft: Draft, number: int) -> int:
    """The nearest earlier turn that a history can begin with."""
    history = draft.history
    while number:
        start = history.turn_start(number)
        if history.starts[history.index_of(start)] == start and draft.ties.can_cut(number):
            break
        number -= 1
    return number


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


def handover_text(served: replay_or_plan.Served) -> str:
    history, plan, _ = served
    draft, end = Draft(history, plan.policy, plan.edits, plan.notes, plan.transcript_path), history.starts[plan.tail]
    # Notes are listed first, so the stable sort below puts each before the part at the position where it ends.
    outlines = (note for note in plan.notes if note.start < end and note.kind != "working-set")
    placed = [pair for note in outlines for pair in _note_entries(draft, note)]
    footer = ""
    for at in range(history.starts[history.first_seen], end):
        part, edit = history.parts[at], plan.edits.get(at)
        text = edit.text if edit and edit.action != "cite" else part.text
        if not text or part.kind in (Kind.SYSTEM, Kind.REASONING):
            continue
        handle = part.handle
        if part.kind in WORDS and (earlier := handover_entries.read(part.text, handle)) is not None:
            placed += [(at, entry) for entry in _carried_over(draft, at, earlier, plan.trigger)]
            footer += handover_entries.earlier_summary_footer(handle)
        else:
            placed.append((at, _entry(draft, at, text, handle)))
    entries = [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
    limit, count = int(_MOST_SHARE * plan.trigger), history.reader.tokenizer.count
    if not plan.policy.bypass_summaries:
        remaining = _newest_within(_clipped_to(entries, limit, count), limit, count)
        if left_out := len(entries) - len(remaining):
            footer += handover_entries.left_out_footer(left_out)
        entries = remaining
    # Code can be read again, so it has only the room that all else leaves.
    excerpts = [Entry(note.text, "") for note in plan.notes if note.kind == "working-set" and note.start <= end]
    if sum(count(entry.text) for entry in (*entries, *excerpts)) <= limit:
        entries += excerpts
    footer += way_back(plan.transcript_path, plan.policy.recovery)
    return reworded(handover_entries.write(entries, footer), plan.policy.recovery)


def _note_entries(draft: Draft, note: Note) -> list[tuple[int, Entry]]:
    """An outline is split at the prompts, so that each reply stands before the user's answer to it."""
    lines = sorted(lines_of([note]), key=lambda line: line.position)
    if note.kind != "prefix" or not lines or any(line.section == "summary" for line in lines):
        return [(note.end, Entry(note.text, note.handle, is_fixed=True))]
    ends = [*(at for number in draft.prompts if (at := draft.history.turn_start(number)) < note.end), note.end]
    runs = groupby(lines, key=lambda line: ends[bisect_right(ends, line.position)])
    return [(end, Entry(outline_text.note("run", note.handle, list(run)), note.handle, True)) for end, run in runs]


def _entry(draft: Draft, position: int, text: str, handle: str) -> Entry:
    history = draft.history
    number, kind = history.turn_at(position), history.parts[position].kind
    if kind in WORDS or history.turns[number].role == "user":
        is_fixed = number == draft.live_request or position in draft.pinned
        is_from_user = kind is Kind.PROSE and not written_by_host(history.parts[position], draft.policy)
        return Entry(plain_entry(text, is_from_user=is_from_user), handle, is_fixed)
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


def _carried_over(draft: Draft, position: int, earlier: list[Entry], trigger: int) -> list[Entry]:
    """The entries of an earlier handover that still apply. Its outlines share a small budget, so none pile up."""
    outlines = _shortened_outlines(draft, position, earlier, int(trigger * _CARRIED_SHARE))
    earlier = [entry._replace(text=outlines.get(at, entry.text)) for at, entry in enumerate(earlier)]
    is_todo_stale = bool(_todo_lists(draft))
    is_live = draft.live_request in (None, draft.history.turn_at(position))
    request = [entry for entry in earlier if entry.is_from_user][-1:] if is_live else []
    return [
        entry._replace(is_fixed=entry in request or entry.is_kept_as("todo"))
        for entry in earlier
        if entry.text and not entry.is_kept_as("kept")
        if not (is_todo_stale and entry.is_kept_as("todo"))
    ]


def _shortened_outlines(draft: Draft, position: int, entries: list[Entry], budget: int) -> dict[int, str]:
    """The new text of each entry that is a note, by its number. It is empty if the note keeps nothing."""
    notes = {
        at: Note("prefix", position, position, entry.handle, "", tuple(outline_text.read(body, position)))
        for at, entry in enumerate(entries)
        if (body := wording.note_body(entry.text)) or wording.is_note(entry.text)
    }
    # The notes' own frames may take half of the budget. Older notes keep only their lasting lines.
    for at in list(notes)[: -(budget // 2 // _FRAME_TOKENS + 1)]:
        notes[at] = replace(notes[at], lines=tuple(split_lasting(notes[at].lines)[1]))
    line_budget = max(budget // 2, budget - len(notes) * _FRAME_TOKENS)
    fitted = zip(notes, fit_outlines(draft, list(notes.values()), line_budget, budget), strict=True)
    kept = {at: lines_of([note]) for at, note in fitted}
    return {at: outline_text.note("run", entries[at].handle, own) if own else "" for at, own in kept.items()}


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
