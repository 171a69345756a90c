"""Adapts a stored plan to a history or a policy that differs from the one it was made for."""

from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Ledger, Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.history.history import History
from turnfold_engine.plans.matching import Match, covering
from turnfold_engine.plans.snapshot import with_id
from turnfold_engine.pruning.edits.consequences import first_change, strip_reasoning
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import LEAST_REPLY_CHARS, can_shorten, is_reply, place_notes, shorten_reply
from turnfold_engine.pruning.edits.stubs import shrink, stub_host_text
from turnfold_protocol.compact import PlanReason


class Adapted(NamedTuple):
    plan: Plan
    # Why the shared messages now show differently. None when the edits inside them all hold.
    reason: PlanReason | None = None
    first_change: int | None = None


def adapt(found: Match, history: History, policy: Policy) -> Adapted:
    stored, path = found.plan, found.plan.transcript_path
    is_placed = all(note.at is not None for note in stored.notes)
    if found.is_whole and stored.policy == policy and is_placed and not stored.unseen and found.changed_at is None:
        return Adapted(stored)

    end = history.starts[found.shared]
    notes = tuple(
        note if note.at is None or note.at < end else replace(note, at=None)
        for note in stored.notes
        if (note.start < end or note.end == end) and (note.handle or note.at is not None)
    )
    inside = replace(stored, edits={at: edit for at, edit in stored.edits.items() if at < end}, notes=notes)
    draft = Draft(history, policy, inside, path)
    if found.is_too_late:
        _undo_all_but_blocks(draft, found.shared)
    elif found.shared < stored.length:
        _rewind(draft, end)
    if policy.bound and (found.is_too_late or found.changed_at is not None):
        strip_reasoning(draft, found.changed_at or 0)  # It was signed over a view that cannot be had again.
    cause: PlanReason | None = None
    if found.is_too_late or (found.shared < stored.length and first_change(inside, draft, path) is not None):
        cause = "prefix-changed"
    if policy.bypass_summaries:
        _undo_summaries(draft)
        cause = cause or (None if first_change(inside, draft, path) is None else "summaries-bypassed")
    has_lost_files = stored.policy.recovery.files and not policy.recovery.files
    if has_lost_files or attachment_key_changed(stored.policy, policy):
        _undo_links(draft, found)
    _restore_pinned(draft)
    while gaps := set(_order_breaks(draft)):
        _restore(draft, gaps, set())
    for note in [note for note in draft.notes if note.handle and note.kind != "block"]:
        if draft.edits.keys().isdisjoint(range(note.start, note.end)):
            _undo(draft, note.start, note.end)  # All that it stood for is back.
    place_notes(draft)

    changed = 0 if found.is_too_late else first_change(inside, draft, path)
    if policy.recovery != stored.policy.recovery and not inside.is_empty:
        changed = 0  # Every handle may be worded anew.
    if policy.bound and (voided := _first_voided(stored, policy, draft, changed)) is not None:
        strip_reasoning(draft, voided)
        changed = 0 if changed == 0 else first_change(inside, draft, path)
    changed = min((at for at in (changed, found.undone_at) if at is not None), default=None)
    reason = None if changed is None else cause or ("prefix-changed" if stored.policy == policy else "policy-changed")
    # The reasoning after the shared messages was signed over a different view, so it is invalid here.
    if policy.bound and (stored.unseen or (found.shared < stored.length and (draft.edits or draft.notes))):
        strip_reasoning(draft, end)
    # A new edit was decided from the whole history, so the plan must not match a shorter one.
    has_new_edits = not draft.edits.items() <= inside.edits.items() or any((x.at or 0) >= end for x in draft.notes)
    length = len(history.messages) if has_new_edits else found.shared
    plan = replace(
        covering(stored, history, length),
        policy=policy,
        edits=draft.share_edits(),
        notes=tuple(draft.notes),
        transcribed=length if has_new_edits else min(stored.transcribed, found.shared),
        unseen=False,
        tail=min(stored.tail, found.shared),
        settled=length if has_new_edits else max(1, min(stored.settled, length)),
        lineage=tuple(each for each in stored.lineage if each <= found.shared),
        ledger=draft.ledger if draft.ledger.end <= end else Ledger(),
    )
    return Adapted(with_id(plan), reason, changed)


def attachment_key_changed(earlier: Policy, policy: Policy) -> bool:
    earlier_key = earlier.attachments.key if earlier.attachments else None
    return policy.attachments is not None and policy.attachments.key != earlier_key


def _first_voided(stored: Plan, policy: Policy, draft: Draft, changed: int | None) -> int | None:
    if stored.policy.prefix_key not in (None, policy.prefix_key) and policy.prefix_key is not None:
        return 0
    if not stored.policy.bound and draft.edits:  # the plan left reasoning in place after its edits
        return min(draft.edits)
    return changed


def _undo(draft: Draft, start: int, end: int) -> None:
    """Restores a range and the notes that reach into it. Bound reasoning stays invalid once it has been removed."""
    notes = draft.notes_within(start, end)
    start, end = min([start, *(note.start for note in notes)]), max([end, *(note.end for note in notes)])
    for at in [at for at in draft.edits if start <= at < end]:
        if not (draft.policy.bound and draft.history.parts[at].kind is Kind.REASONING):
            draft.put(at, None)
    draft.replace_notes(notes, [])
    if any(note.handle for note in notes):
        draft.replace_notes([note for note in draft.notes if note.kind == "working-set"], [])


def _rewind(draft: Draft, end: int) -> None:
    """Undoes the edits that reach past position `end`, and those that hide what the model has yet to answer."""
    history = draft.history
    cut = history.turn_start(min(history.turn_at(end), len(history.turns) - 1))
    _undo(draft, cut, max([end, *(note.end for note in draft.notes)]))
    for at in draft.live_positions:  # the live request may have been truncated while a later one was live
        draft.put(at, None)


def _undo_all_but_blocks(draft: Draft, length: int) -> None:
    """A block is the model's own work, so it stays if it had been written when the history had `length` messages."""
    blocks = [note for note in draft.notes if note.kind == "block" and note.made_at <= length]
    starts, stops = [0, *(block.end for block in blocks)], [*(block.start for block in blocks), len(draft.tokens)]
    draft.replace_notes([note for note in draft.notes if note.start == note.end], [])
    for start, stop in zip(starts, stops, strict=True):
        _undo(draft, start, stop)


def _undo_summaries(draft: Draft) -> None:
    for note in [note for note in draft.notes if note.is_summary]:
        _undo(draft, note.start, note.end)
    for at in [at for at in draft.edits if draft.history.parts[at].kind in (Kind.PROSE, Kind.CONTEXT)]:
        is_ours = at in draft.host_texts or draft.edits[at].action == "shorten"
        if not is_ours and not (draft.is_dropped(at) and draft.notes_within(at, at + 1)):
            draft.put(at, None)


def _undo_links(draft: Draft, found: Match) -> None:
    """So that the ladder can plan again at the new prices."""
    in_notes = any(line.section == "link" for note in found.plan.notes for line in note.lines)
    if in_notes or any(edit.action == "link" for edit in found.plan.edits.values()):
        _undo_all_but_blocks(draft, found.shared)
    for at in [at for at, edit in draft.edits.items() if edit.action == "link"]:
        draft.put(at, None)


def _restore_pinned(draft: Draft) -> None:
    """Restores the parts that are now pinned, and whatever the provider requires."""
    history, policy = draft.history, draft.policy
    wanted = set(draft.pinned)
    if policy.bound:
        wanted = {at for at in wanted if history.parts[at].kind is not Kind.REASONING}
    elif policy.required:
        kept = (turn for _, turn in draft.steps(len(history.turns)))
        wanted.update(at for turn in kept for at in turn.positions if history.parts[at].kind is Kind.REASONING)
    carried = [note for note in draft.notes if note.at in wanted & draft.edits.keys()]
    draft.replace_notes(carried, [replace(note, at=None) for note in carried])
    _restore(draft, {history.turn_at(at) for at in wanted & draft.edits.keys()}, wanted)


def _restore(draft: Draft, numbers: set[int], wanted: set[int]) -> None:
    """Brings back these turns and those that they need, as small as can be. The `wanted` parts come back whole."""
    history = draft.history
    for number in sorted(draft.ties.steps_to_restore(numbers, draft.is_dropped)):
        turn = history.turns[number]
        # The handle of a trimmed input is in its result's stub, so the two come back together.
        wanted.update(tool.call for tool in turn.tools if tool.result in wanted and tool.call is not None)
        returning = [at for at in turn.positions if draft.is_dropped(at) and at not in wanted]
        for at in turn.positions:
            is_void = draft.policy.bound and history.parts[at].kind is Kind.REASONING
            if at in wanted or (at in returning and not is_void):
                draft.put(at, None)
        for tool in (tool for tool in turn.tools if tool.positions[0] in returning):
            shrink(draft, draft.work.of(tool))
        for at in draft.host_texts.intersection(returning):
            stub_host_text(draft, at)
        for at in returning if is_reply(draft, turn) and draft.notes_within(turn.start, turn.end) else ():
            if history.parts[at].kind is Kind.REPLY and can_shorten(draft, at) and not draft.policy.bypass_summaries:
                shorten_reply(draft, at, history.parts[at].text, LEAST_REPLY_CHARS)


def _order_breaks(draft: Draft) -> Iterator[int]:
    """The turns that must come back, so that roles follow one another in the view as they do in the history."""
    turns, parts, prompts = draft.history.turns, draft.history.parts, set(draft.prompts)

    def can_return(number: int) -> bool:
        dropped = (parts[at] for at in turns[number].positions if draft.is_dropped(at))
        return any(part.kind is not Kind.REASONING for part in dropped)

    shown = [number for number in draft.turns_shown(draft.first_turn, len(turns)) if turns[number].role != "system"]
    for before, number in pairwise([draft.first_turn - 1, *shown]):
        turn, gap = turns[number], [each for each in range(before + 1, number) if turns[each].role != "system"]
        is_answered = before < draft.first_turn or is_reply(draft, turns[before])
        if turn.role == "step" and is_answered:
            needed = [each for each in gap if turns[each].role == "user"][-1:]
        elif turn.role == "user" and not is_answered:
            own = [each for each in takewhile(lambda each: each not in prompts, gap) if turns[each].role == "step"]
            needed = own[-1:] if own and (turns[before].role == "user" or is_reply(draft, turns[own[-1]])) else []
        else:
            needed = []
        has_calls = turn.role == "step" and not is_reply(draft, turn)
        if has_calls and all(draft.is_dropped(tool.positions[0]) for tool in turn.tools):
            needed.append(number)
        yield from filter(can_return, needed)
