"""Says, without running them, how far the built-in stages could shrink a view."""

from typing import NamedTuple

from turnfold_engine.base.parts import Kind
from turnfold_engine.pruning.edits.draft import Draft

_WORDS = (Kind.PROSE, Kind.CONTEXT, Kind.REPLY)


class FailedAttempt(NamedTuple):
    """A run of the ladder that did not make a view fit, and saved too little for a plan.

    `floor_tokens` leaves out what only a run can show, such as the notes that would replace the calls.
    """

    start: Draft
    stages: list[str]
    fit: int
    saved: int

    def would_repeat(self, start: Draft, stages: list[str], fit: int, least_saving: float) -> bool:
        """Whether a run would end the same way now: the history has only grown, and nothing in it was set free."""
        then, now = self.start.history, start.history
        if fit > self.fit or stages != self.stages or not now.digests.startswith(then.digests):
            return False
        if now.totals[len(then.messages)] != then.totals[-1] or _conditions(start) != _conditions(self.start):
            return False
        # The newest turn is pruned only if the view then fits.
        added = prunable_tokens(start, then.turns[-1].start) - prunable_tokens(start, now.turns[-1].start)
        return self.saved + added < least_saving


def _conditions(draft: Draft) -> tuple[object, ...]:
    held = (draft.first_turn, draft.live_request, draft.pinned, draft.host_texts, draft.ties.awaiting)
    return draft.policy, draft.edits, draft.notes, held


def floor_tokens(draft: Draft) -> int:
    """The tokens that stay whatever a plan does. If they are over the room, no plan can make the view fit."""
    return draft.tokens_at(at for at in _shown_from(draft, 0) if _must_stay(draft, at))


def prunable_tokens(draft: Draft, position: int) -> int:
    """The most that a plan could save from a position on."""
    parts = (at for at in _shown_from(draft, position) if not _must_stay(draft, at))
    return draft.tokens_at(parts) + draft.notes_tokens(note for note in draft.notes if note.end > position)


def _shown_from(draft: Draft, position: int) -> list[int]:
    history = draft.history
    numbers = draft.turns_shown(history.turn_at(position), len(history.turns))
    return [at for number in numbers for at in history.turns[number].positions]


def _must_stay(draft: Draft, position: int) -> bool:
    part, policy = draft.history.parts[position], draft.policy
    if position in draft.host_texts:
        return False
    if position in draft.pinned or part.kind is Kind.SYSTEM:
        return True
    if policy.bypass_summaries:
        return part.kind in _WORDS and bool(part.text.strip())
    return part.kind is Kind.PROSE and position in draft.live_positions
