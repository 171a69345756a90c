"""Bound reasoning is signed over everything before it, so an edit invalidates every later reasoning block."""

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Plan
from turnfold_engine.plans.sizes import cited_at
from turnfold_engine.pruning.edits.draft import Draft


def first_change(earlier: Plan, draft: Draft, transcript_path: str) -> int | None:
    """The first position at which the draft's view differs from the earlier plan's."""
    changed = [at for at, _ in earlier.edits.items() ^ draft.edits.items()]
    before, after = ({(x.start if x.at is None else x.at, x.text) for x in own} for own in (earlier.notes, draft.notes))
    changed += [at for at, _ in before ^ after]
    cited = cited_at(earlier.edits, earlier.notes)
    if changed and cited is not None:
        has_moved = transcript_path != earlier.transcript_path or cited != cited_at(draft.edits, draft.notes)
        changed += [cited] * has_moved
    return min(changed, default=None)


def strip_reasoning(draft: Draft, position: int) -> None:
    """Removes all reasoning from a position on, even in the raw tail. A step loses all of its blocks or none."""
    for turn in draft.history.turns[draft.history.turn_at(position) :]:
        if (blocks := draft.shown(turn, Kind.REASONING)) and blocks[-1] >= position:
            draft.drop(blocks)


def void_bound_reasoning(earlier: Plan, draft: Draft, transcript_path: str) -> None:
    """Removes the reasoning that the draft invalidates. Call it after all other edits."""
    if draft.policy.bound and (changed := first_change(earlier, draft, transcript_path)) is not None:
        strip_reasoning(draft, changed)


def open_round_reasoning(draft: Draft) -> list[int]:
    """The reasoning that the model has produced since the live request, while it is still calling tools."""
    turns = draft.history.turns
    if not turns or not turns[-1].tools:
        return []
    return [at for turn in turns[(draft.live_request or 0) :] for at in draft.shown(turn, Kind.REASONING)]
