"""The words of a search, and the snippet that shows a hit."""

import re

from turnfold_engine.archive import Original
from turnfold_protocol.archive import Hit

_MOST_TERMS = 16
_MOST_TERM_CHARS = 200
_CONTEXT_CHARS = 100
_QUOTES = "\"'`«»“”「」"
_STOPS = ".,:;?!。、，？"


def search_terms(query: str) -> list[str]:
    """Each is matched as it is written, anywhere in a text, less the quotes and stops of a sentence around it."""
    words = (word.lstrip(_QUOTES).rstrip(_QUOTES + _STOPS) or word for word in query.replace("\0", " ").split())
    return list(dict.fromkeys(word[:_MOST_TERM_CHARS] for word in words))[:_MOST_TERMS]


def hit(found: Original, terms: list[str]) -> Hit:
    """Shows the whole phrase where the text has it, or else the longest term."""
    phrases = [" ".join(terms), *sorted(terms, key=len, reverse=True)]
    matches = (re.search(re.escape(phrase), found.text, re.IGNORECASE) for phrase in phrases)
    first, last = next((match.span() for match in matches if match), (0, 0))
    start = max(0, first - _CONTEXT_CHARS)
    return Hit(handle=found.handle, snippet=found.text[start : last + _CONTEXT_CHARS], offset=start)
