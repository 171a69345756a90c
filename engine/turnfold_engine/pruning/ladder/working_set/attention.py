"""How much the conversation has lately been about each name."""

from collections import defaultdict

from turnfold_engine.base.parts import Kind
from turnfold_engine.history.conventions import Conventions
from turnfold_engine.history.history import History
from turnfold_engine.history.message import visible_text
from turnfold_engine.pruning.ladder.working_set.names import Names

_SPOKEN = (Kind.CALL, Kind.REPLY, Kind.REASONING, Kind.PROSE)
_READ_CHARS = 20_000
_TURNS_READ = 200
_FADE_TURNS = 10
_EDIT_WEIGHT = 2


def attention(history: History, conventions: Conventions, names: Names) -> dict[str, float]:
    """Each mention by the agent or the user adds to a name, a recent one most. Tool output has no say."""
    heat: defaultdict[str, float] = defaultdict(float)
    for age, turn in enumerate(reversed(history.turns[-_TURNS_READ:])):
        for part in history.parts[turn.start : turn.end]:
            if part.kind in _SPOKEN:
                is_edit = part.kind is Kind.CALL and conventions.kind(part) == "edit"
                weight = (_EDIT_WEIGHT if is_edit else 1) / (1 + age / _FADE_TURNS)
                for name in names.within(visible_text(part)[:_READ_CHARS]):
                    heat[name] += weight
    return heat
