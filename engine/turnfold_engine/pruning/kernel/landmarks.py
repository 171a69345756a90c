"""Messages carry no tags, so the model is told where a range begins and ends by what it did there."""

from turnfold_engine.base.parts import Kind
from turnfold_engine.history.turns import Turn
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft

_QUOTED_CHARS = 60
_HEAD_CHARS = 20


def extent(draft: Draft, steps: list[Turn]) -> str:
    first, last = (_landmark(draft, step) for step in (steps[0], steps[-1]))
    return f"1 step, {first}" if len(steps) == 1 else f"{len(steps)} steps, from {first} to {last}"


def _landmark(draft: Draft, step: Turn) -> str:
    parts = draft.history.parts
    if calls := draft.shown(step, Kind.CALL):
        name, target = wording.plain_name(parts[calls[0]].name), _shortened(draft.conventions.target(parts[calls[0]]))
        return f"{name} {wording.quoted(target, _QUOTED_CHARS)}" if target else name
    said = " ".join(parts[at].text for at in draft.shown(step, Kind.REPLY)).strip()
    return f"your reply {wording.quoted(said, _QUOTED_CHARS)}" if said else "your reply"


def _shortened(target: str) -> str:
    """Long paths and commands tend to begin alike, and differ at their ends."""
    if len(target) <= _QUOTED_CHARS:
        return target
    return f"{target[:_HEAD_CHARS]}…{target[_HEAD_CHARS + 1 - _QUOTED_CHARS :]}"
