"""Splits a search into terms, ranks its hits, and makes a snippet for each."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import islice

from turnfold_engine.plans.archive import Original
from turnfold_protocol.archive import Hit

_MOST_TERMS = 16
_MOST_TERM_CHARS = 200
_MOST_COMPARED = 2000
_CONTEXT_CHARS = 100
_QUOTES = "\"'`«»“”「」"
_PUNCTUATION = ".,:;?!。、，？"


def search_terms(query: str) -> list[str]:
    """Split a query into terms, without the quotes and punctuation around each. A term matches anywhere in a text."""
    words = query.replace("\0", " ").split()
    bare = (word.lstrip(_QUOTES).rstrip(_QUOTES + _PUNCTUATION).removesuffix("()") or word for word in words)
    return list(dict.fromkeys(word[:_MOST_TERM_CHARS] for word in bare))[:_MOST_TERMS]


def spellings(term: str) -> list[str]:
    """A call's input is archived as JSON, where a Windows path or a Japanese word may be escaped."""
    return list(dict.fromkeys([term, json.dumps(term, ensure_ascii=False)[1:-1], json.dumps(term)[1:-1]]))


def has_term(text: str, term: str) -> bool:
    lowered = text.lower()
    return any(spelling.lower() in lowered for spelling in spellings(term))


def best(candidates: Iterable[Original], terms: Sequence[str], limit: int) -> list[Original]:
    """Rank texts with the whole phrase first, then whole words before parts of words. Ties keep the order given."""
    phrase = " ".join(terms).lower()
    whole_phrase, words = _whole(phrase), [_whole(term.lower()) for term in terms]
    ranked: list[tuple[tuple[bool, bool, int], Original]] = []
    for found in islice(candidates, _MOST_COMPARED):
        text = found.text.lower()
        penalties = (not whole_phrase.search(text), phrase not in text, sum(not word.search(text) for word in words))
        if all(found.handle != held.handle for _, held in ranked):
            ranked = sorted([*ranked, (penalties, found)], key=lambda pair: pair[0])[:limit]
        whole_phrase_in_all = not any(lacks_phrase for (lacks_phrase, _, _), _ in ranked)
        if len(ranked) == limit and whole_phrase_in_all:
            break
    return [found for _, found in ranked]


def hit(found: Original, terms: list[str]) -> Hit:
    """The snippet shows the whole phrase if the text has it, or else the longest term that it has."""
    phrases = [each for term in (" ".join(terms), *sorted(terms, key=len, reverse=True)) for each in spellings(term)]
    patterns = (pattern for phrase in phrases for pattern in (_whole(phrase).pattern, re.escape(phrase)))
    matches = (re.search(pattern, found.text, re.IGNORECASE) for pattern in patterns)
    first, last = next((match.span() for match in matches if match), (0, 0))
    start = max(0, first - _CONTEXT_CHARS)
    return Hit(handle=found.handle, snippet=found.text[start : last + _CONTEXT_CHARS], offset=start)


def _whole(term: str) -> re.Pattern[str]:
    """Match the term as a whole word. The lookbehind comes last, since a leading literal is many times faster."""
    literal = re.escape(term)
    return re.compile(rf"{literal}(?![A-Za-z0-9_])(?<![A-Za-z0-9_]{literal})")
