"""How much the conversation has lately been about each name."""

import re
from collections import defaultdict

from turnfold_engine.conventions import Conventions
from turnfold_engine.parts import Kind
from turnfold_engine.reading.history import History
from turnfold_engine.reading.message import seen_text

# File names, and identifiers that no ordinary word looks like.
_WORD = re.compile(r"[\w-]+\.[a-z]{1,4}\b|[A-Za-z_]\w{5,}", re.ASCII)
_CODE_LIKE = re.compile(r"[._\d]|[a-z][A-Z]")
_MOST_NAME_CHARS = 60
_READ_CHARS = 20_000
_TURNS_READ = 200
_FADE_TURNS = 10
_EDIT_WEIGHT = 2


def names_in(text: str) -> list[str]:
    """In order, each once."""
    return [
        word for word in dict.fromkeys(_WORD.findall(text)) if len(word) <= _MOST_NAME_CHARS and _CODE_LIKE.search(word)
    ]


def attention(history: History, conventions: Conventions) -> dict[str, float]:
    """Each mention by the agent or the user adds to a name, a recent one most. Tool output has no say."""
    heat: defaultdict[str, float] = defaultdict(float)
    for age, turn in enumerate(reversed(history.turns[-_TURNS_READ:])):
        for part in history.parts[turn.start : turn.end]:
            if part.kind in (Kind.CALL, Kind.REPLY, Kind.REASONING, Kind.PROSE):
                is_edit = part.kind is Kind.CALL and conventions.kind(part) == "edit"
                weight = (_EDIT_WEIGHT if is_edit else 1) / (1 + age / _FADE_TURNS)
                for name in names_in(seen_text(part)[:_READ_CHARS]):
                    heat[name] += weight
    return heat
