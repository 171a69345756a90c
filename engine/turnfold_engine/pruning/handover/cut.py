"""Where the host cuts, and the plan that folds and archives all before that."""

from collections import Counter

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import DROP, Edit
from turnfold_engine.model_text import wording
from turnfold_engine.plans.archive import original
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import find_fold, fold_with_outline
from turnfold_engine.pruning.handover.summary import WORDS
from turnfold_engine.pruning.ladder.replay_or_plan import CallState, LadderResult, Proposal, Served, draft_of, limits_of
from turnfold_protocol.base import Notice

_VOIDED = Notice(
    code="reasoning-voided",
    message="The messages from `firstKeptIndex` on have bound reasoning, which the cut voids. "
    "Remove it from them, or have the provider drop it.",
)


def propose_cut(state: CallState, transcript_path: str) -> Proposal | None:
    """The plan's raw tail is what the host keeps. None when there is nothing to cut."""
    draft = draft_of(state.served, state.policy, transcript_path)
    draft.replace_notes([note for note in draft.notes if note.kind == "nudge"], [])
    if not draft.history.turns:
        return None
    limits, newest = limits_of(draft, state.budget), len(draft.history.turns) - 1
    # Asked to cut a short history, the host still wants it cut.
    fold, cut = None, 0
    for wanted in (min(limits.working, newest), draft.live_request or 0, newest):
        if fold is None:
            fold = find_fold(draft, draft.first_turn, cut := _whole_messages(draft, wanted))
    if fold is None:
        return None
    fold_with_outline(draft, fold, "prefix", limits.notes)
    _make_text_only(draft, draft.history.turn_start(cut))
    return Proposal("forced", LadderResult(draft, limits.from_turn(cut), Counter()), transcript_path)


def cut_warnings(served: Served) -> list[Notice]:
    """The host keeps its own messages, so no plan can take out the reasoning that the cut voids."""
    history, plan, _ = served
    kept = history.parts[history.starts[plan.tail] :]
    return [_VOIDED] if plan.policy.bound and any(part.kind is Kind.REASONING for part in kept) else []


def _whole_messages(draft: Draft, number: int) -> int:
    """The nearest earlier turn that a history can begin with."""
    history = draft.history
    while number:
        start = history.turn_start(number)
        is_tied = number - 1 in draft.tied and history.turns[number - 1].unpaired_ids
        if history.starts[history.index_of(start)] == start and not is_tied:
            break
        number -= 1
    return number


def _make_text_only(draft: Draft, end: int) -> None:
    """Files become handles, and what only a provider can read goes."""
    for at, part in enumerate(draft.history.parts[:end]):
        if at in draft.edits:
            continue
        is_sealed = part.kind is Kind.COMPACTION and not draft.history.reader.format.compaction_hides_past
        if part.media:
            draft.put(at, Edit("link", wording.attachment_stub(part.media.media_type, original(part).handle)))
        elif part.kind is Kind.OPAQUE or is_sealed:
            draft.put(at, DROP)
        elif part.kind in WORDS and part.text and not part.fixed:
            draft.put(at, Edit("clip", part.text))  # whole as yet, but an edit has it archived
