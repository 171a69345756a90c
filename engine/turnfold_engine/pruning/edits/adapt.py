"""Adapts a stored plan to a history or a policy that differs from the one it was made for."""

from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import DROP, Note, Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.history.history import History
from turnfold_engine.plans.matching import Match, covering
from turnfold_engine.plans.snapshot import with_id
from turnfold_engine.pruning.edits.bound_reasoning import first_change, strip_reasoning
from turnfold_engine.pruning.edits.call_removal import tools_note
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.notes import lines_of
from turnfold_engine.pruning.edits.stubs import shrink
from turnfold_engine.pruning.edits.ties import Ties
from turnfold_protocol.compact import PlanReason


class Adapted(NamedTuple):
    plan: Plan
    # Why the shared messages now show differently. None when the edits inside them all hold.
    reason: PlanReason | None = None
    first_change: int | None = None


def adapt(found: Match, history: History, policy: Policy) -> Adapted:
    stored = found.plan
    holds = found.is_whole and stored.policy == policy and not stored.unseen
    if holds and not _is_voided(found, policy) and not _breaks_ties(found, history):
        return Adapted(stored, None if found.undone_at is None else "prefix-changed", found.undone_at)

    end = history.starts[found.shared]
    inside = replace(
        stored,
        edits={at: edit for at, edit in stored.edits.items() if at < end},
        notes=tuple(note for note in stored.notes if note.start < end or note.end == end),
    )
    draft = Draft(history, policy, inside.edits, inside.notes, stored.transcript_path)
    causes: list[tuple[PlanReason, int | None]] = []
    if _is_voided(found, policy):
        strip_reasoning(draft, found.changed_at or 0)
    if found.shared < stored.length:
        _rewind(draft, end)
        causes.append(("prefix-changed", first_change(inside, draft, stored.transcript_path)))
    if policy.bypass_summaries:
        _undo_summaries(draft)
        causes.append(("summaries-bypassed", first_change(inside, draft, stored.transcript_path)))
    has_lost_files = stored.policy.recovery.files and not policy.recovery.files
    if (has_lost_files or attachment_key_changed(stored.policy, policy)) and _has_links(stored):
        _undo_links(draft, end)
    _restore_pinned(draft)

    changed = first_change(inside, draft, stored.transcript_path)
    if policy.recovery != stored.policy.recovery and not inside.is_empty:
        changed = 0  # Every handle may be worded anew.
    if policy.bound and (voided := _first_voided(stored, policy, draft, changed)) is not None:
        strip_reasoning(draft, voided)
        changed = 0 if changed == 0 else first_change(inside, draft, stored.transcript_path)
    changed = min((at for at in (changed, found.undone_at) if at is not None), default=None)
    otherwise: PlanReason = "prefix-changed" if stored.policy == policy else "policy-changed"
    reason = next((cause for cause, at in causes if at is not None), otherwise) if changed is not None else None
    # The reasoning after the shared messages was signed over a different view, so it is invalid here.
    if policy.bound and (stored.unseen or (found.shared < stored.length and (draft.edits or draft.notes))):
        strip_reasoning(draft, end)
    # A new edit was decided from the whole history, so the plan must not match a shorter one.
    has_new_edits = not draft.edits.items() <= inside.edits.items()
    length = len(history.messages) if has_new_edits else found.shared
    plan = replace(
        covering(stored, history, length),
        policy=policy,
        edits=draft.share_edits(),
        notes=tuple(draft.notes),
        transcribed=length if has_new_edits else min(stored.transcribed, found.shared),
        unseen=False,
        tail=min(stored.tail, found.shared),
    )
    return Adapted(with_id(plan), reason, changed)


def _breaks_ties(found: Match, history: History) -> bool:
    """Whether a changed message has come back into view without a step that it needs."""
    if found.changed_at is None:
        return False
    return bool(Ties(history).steps_to_restore(set(), lambda at: found.plan.edits.get(at) == DROP))


def attachment_key_changed(earlier: Policy, policy: Policy) -> bool:
    earlier_key = earlier.attachments.key if earlier.attachments else None
    return policy.attachments is not None and policy.attachments.key != earlier_key


def _is_voided(found: Match, policy: Policy) -> bool:
    """Whether the host changed its history ahead of reasoning that was signed over it."""
    return policy.bound and found.changed_at is not None


def _first_voided(stored: Plan, policy: Policy, draft: Draft, changed: int | None) -> int | None:
    if stored.policy.prefix_key not in (None, policy.prefix_key) and policy.prefix_key is not None:
        return 0
    if not stored.policy.bound and draft.edits:  # the plan left reasoning in place after its edits
        return min(draft.edits)
    return changed


def _has_links(plan: Plan) -> bool:
    in_notes = any(line.section == "link" for note in plan.notes for line in note.lasting)
    return in_notes or any(edit.action == "link" for edit in plan.edits.values())


def _undo(draft: Draft, start: int, end: int) -> None:
    """Restores a range, except for bound reasoning, which stays invalid once it has been removed."""
    for at in [at for at in draft.edits if start <= at < end]:
        if not (draft.policy.bound and draft.history.parts[at].kind is Kind.REASONING):
            draft.put(at, None)
    for note in draft.notes_within(start, end):
        draft.replace_notes([note], _outside(draft, note, start, end) if note.kind == "tools" else [])


def _outside(draft: Draft, note: Note, start: int, end: int) -> list[Note]:
    spans = ((note.start, start), (end, note.end))
    return [tools_note(draft, first, last, lines_of([note])) for first, last in spans if first < last]


def _rewind(draft: Draft, end: int) -> None:
    """Undoes the edits that reach past position `end`, and those that hide what the model has yet to answer."""
    history = draft.history
    cut = history.turn_start(min(history.turn_at(end), len(history.turns) - 1))
    cut = next((note.start for note in draft.notes if note.is_fold and note.start < cut < note.end), cut)
    _undo(draft, cut, max([end, *(note.end for note in draft.notes)]))
    for at in draft.live_positions:  # the live request may have been truncated while a later one was live
        draft.put(at, None)


def _undo_summaries(draft: Draft) -> None:
    for note in [note for note in draft.notes if note.is_summary]:
        _undo(draft, note.start, note.end)
    for at in [at for at in draft.edits if draft.history.parts[at].kind in (Kind.PROSE, Kind.CONTEXT)]:
        if at not in draft.host_texts and not (draft.is_dropped(at) and draft.notes_within(at, at + 1)):
            draft.put(at, None)


def _undo_links(draft: Draft, end: int) -> None:
    """Undoes everything but the model's own blocks, so that the ladder can plan again at the new prices."""
    blocks = [note for note in draft.notes if note.kind == "block"]
    starts, stops = [0, *(block.end for block in blocks)], [*(block.start for block in blocks), end]
    for start, stop in zip(starts, stops, strict=True):
        _undo(draft, start, stop)
    for at in [at for at, edit in draft.edits.items() if edit.action == "link"]:
        draft.put(at, None)


def _restore_pinned(draft: Draft) -> None:
    """Restores the parts that are now pinned, with their steps and whatever the provider requires beside them."""
    history, policy = draft.history, draft.policy
    wanted = set(draft.pinned)
    if policy.bound:
        wanted = {at for at in wanted if history.parts[at].kind is not Kind.REASONING}
    elif policy.required:
        kept = (turn for _, turn in draft.steps(len(history.turns)))
        wanted.update(at for turn in kept for at in turn.positions if history.parts[at].kind is Kind.REASONING)

    pinned_steps = {history.turn_at(at) for at in wanted & draft.edits.keys()}
    for number in sorted(draft.ties.steps_to_restore(pinned_steps, draft.is_dropped)):
        turn = history.turns[number]
        # The handle of a trimmed input is in its result's stub, so the two come back together.
        wanted.update(tool.call for tool in turn.tools if tool.result in wanted and tool.call is not None)
        returning = [tool for tool in turn.tools if draft.is_dropped(tool.positions[0])]
        for at in turn.positions:
            needed = not policy.bound if history.parts[at].kind is Kind.REASONING else turn.role == "step"
            if at in wanted or (needed and draft.is_dropped(at)):
                draft.put(at, None)
        for tool in returning:
            shrink(draft, tool)
        for note in draft.notes_within(turn.start, turn.end):
            if note.kind == "tools":
                draft.replace_notes([note], _outside(draft, note, turn.start, turn.end))
