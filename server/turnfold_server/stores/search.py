"""Full-text search in one conversation, the same in every store. A store supplies only the `Index`."""

from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import islice
from typing import Protocol

from turnfold_engine.base.originals import SOURCES_TERM, Original
from turnfold_server.service.ranking import best, has_term

TRIGRAM = 3  # Texts are ranked by their trigrams, which find parts of names, and CJK words.

Texts = Generator[Original, None, None]


class Index(Protocol):
    """One conversation's texts. A term matches anywhere in a text, in any case and in any of its `spellings`."""

    def ranked(self, terms: Sequence[str], *, every: bool) -> Texts:
        """The texts with every term, or with any, the best by BM25 first. No term is shorter than a trigram."""

    def newest(self, terms: Sequence[str]) -> Texts:
        """The texts with any of these short terms, the newest first. It may give other texts too."""

    def sources(self) -> Texts:
        """The originals of the kind "sources", the oldest first."""


def search(index: Index, terms: Sequence[str], limit: int) -> list[Original]:
    """The texts with every term. Only if there are none, those with any."""
    if list(terms) == [SOURCES_TERM]:
        return list(index.sources())
    with closing(_with_every(index, terms)) as candidates:
        if (found := best(candidates, terms, limit)) or len(terms) == 1:
            return found
    with closing(_with_any(index, terms)) as candidates:
        return list(dict.fromkeys(islice(candidates, 2 * limit)))[:limit]


def _with_every(index: Index, terms: Sequence[str]) -> Texts:
    long, short = _by_length(terms)
    if len(terms) > 1:
        yield from index.ranked([" ".join(terms)], every=True)
    with closing(index.ranked(long, every=True) if long else index.newest(short)) as texts:
        yield from (found for found in texts if all(has_term(found.text, term) for term in short))


def _with_any(index: Index, terms: Sequence[str]) -> Texts:
    long, short = _by_length(terms)
    if long:
        yield from index.ranked(long, every=False)
    # Two letters are in every text, but two ideographs are a word.
    if words := [term for term in short if not term.isascii()]:
        with closing(index.newest(words)) as texts:
            yield from (found for found in texts if any(has_term(found.text, word) for word in words))


def _by_length(terms: Sequence[str]) -> tuple[list[str], list[str]]:
    """Splits the terms into those that can be ranked and those that are too short."""
    return [term for term in terms if len(term) >= TRIGRAM], [term for term in terms if len(term) < TRIGRAM]
