"""Says, without running them, how far the built-in stages could shrink a view."""

from turnfold_engine.base.parts import Kind
from turnfold_engine.pruning.edits.draft import Draft

_WORDS = (Kind.PROSE, Kind.CONTEXT, Kind.REPLY)


def floor_tokens(draft: Draft) -> int:
    """The tokens that stay whatever a plan does. If they are over the room, no plan can make the view fit."""
    parts = (at for at in _shown_from(draft, 0) if _must_stay(draft, at))
    # With no summary to take their place, the notes between the model's remarks stay, though they can lose their lines.
    bare = (note for note in draft.notes if note.kind == "tools" and not (note.lines or note.lasting))
    return draft.tokens_at(parts) + (draft.notes_tokens(bare) if draft.policy.bypass_summaries else 0)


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
