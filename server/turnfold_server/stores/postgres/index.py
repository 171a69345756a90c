"""Finds and ranks one conversation's texts, in the order that SQLite's trigram index gives.

The database scans the conversation's case-folded texts, and sends back only counts. A search never leaves its own
conversation, so an index over the whole table would slow every write and save little. It would also need an
extension, and a locale that knows every script.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from turnfold_engine.serving.search import spellings
from turnfold_server.stores.postgres.database import Connection
from turnfold_server.stores.postgres.tables import OWNED, Name, folded, read_originals
from turnfold_server.stores.search import TRIGRAM, Texts

_K1, _B, _LEAST_IDF = 1.2, 0.75, 1e-6  # BM25's constants, as FTS5 has them
_BATCH = 64

# `OFFSET 0` keeps the subquery apart, so that each text is decompressed once and not once for each phrase.
_COUNTS = f"""
SELECT handle, characters, ARRAY(
    SELECT (octet_length(whole) - octet_length(replace(whole, phrase, ''))) / octet_length(phrase)
    FROM unnest(%(phrases)s::text[]) phrase
)
FROM (
    SELECT sequence, handle, characters, (searched || '') COLLATE "C" AS whole
    FROM turnfold_originals WHERE {OWNED} AND kind = 'text' OFFSET 0
) texts
ORDER BY sequence
"""


class _Counted(NamedTuple):
    handle: str
    trigrams: int
    counts: dict[str, int]  # by phrase


class ScanningIndex:
    """For one search. A single scan counts each of its terms, and all of them as a phrase."""

    def __init__(self, db: Connection, name: Name, terms: Sequence[str]) -> None:
        self._db, self._name = db, name
        phrases = list({phrase for term in (*terms, " ".join(terms)) for phrase in _phrases(term)})
        self._texts = [  # the oldest first
            _Counted(handle, max(0, characters - TRIGRAM + 1), dict(zip(phrases, counts, strict=True)))
            for handle, characters, counts in db.execute(_COUNTS, name.params(phrases=phrases), binary=True)
        ]

    def ranked(self, terms: Sequence[str], *, every: bool) -> Texts:
        groups = [_phrases(term) for term in terms]
        phrases = [phrase for group in groups for phrase in group]
        texts, enough = self._texts, all if every else any
        found = [text for text in texts if enough(any(text.counts[each] for each in group) for group in groups)]
        if not found:
            return
        average = sum(text.trigrams for text in texts) / len(texts) or 1
        idf = {phrase: _idf(len(texts), sum(bool(text.counts[phrase]) for text in texts)) for phrase in phrases}

        def score(text: _Counted) -> float:
            damping = _K1 * (1 - _B + _B * text.trigrams / average)
            counts = ((phrase, text.counts[phrase]) for phrase in phrases)
            return sum(idf[phrase] * (count * (_K1 + 1) / (count + damping)) for phrase, count in counts)

        yield from self._fetched(sorted(found, key=score, reverse=True))

    def newest(self, terms: Sequence[str]) -> Texts:
        phrases = [phrase for term in terms for phrase in _phrases(term)]
        return self._fetched([text for text in reversed(self._texts) if any(text.counts[each] for each in phrases)])

    def _fetched(self, texts: list[_Counted]) -> Texts:
        """A few at a time, since a search seldom reads past the first."""
        for start in range(0, len(texts), _BATCH):
            handles = [text.handle for text in texts[start : start + _BATCH]]
            held = read_originals(self._db, self._name, handles)
            yield from (held[handle] for handle in handles if handle in held)


def _phrases(term: str) -> list[str]:
    return [folded(each) for each in spellings(term)]


def _idf(texts: int, with_phrase: int) -> float:
    return max(_LEAST_IDF, math.log((texts - with_phrase + 0.5) / (with_phrase + 0.5)))
