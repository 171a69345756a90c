"""Finds and ranks one conversation's texts, in the order that SQLite's trigram index gives.

The process keeps a copy of the conversations that it searched last, and fetches only what has been added since. An
index in the database would slow every write, and need an extension and a locale that knows every script. A scan in
the database takes several times as long as one here, on the machine that all servers share.
"""

import math
from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple

from turnfold_server.service.ranking import spellings
from turnfold_server.stores.postgres.database import Connection
from turnfold_server.stores.postgres.tables import OWNED, Name, checked_original
from turnfold_server.stores.search import TRIGRAM, Texts

_K1, _B, _LEAST_IDF = 1.2, 0.75, 1e-6  # BM25's constants, as FTS5 has them
_KEPT_CHARACTERS = 16_000_000  # of all the copies together. Each is held twice, as it is and case-folded.
_KEPT_COPIES = 64
_SINCE = f"""
SELECT sequence, handle, kind, checksum, text FROM turnfold_originals
WHERE {OWNED} AND kind IN ('text', 'sources') AND sequence >= %(last)s ORDER BY sequence
"""

_Row = tuple[str, str, int, bytes]  # as `checked_original` takes it


class _Copy(NamedTuple):
    last: tuple[int, str] = (0, "")  # the sequence and the handle of the newest row
    texts: tuple[_Row, ...] = ()  # the oldest first
    folded: tuple[str, ...] = ()
    sources: tuple[_Row, ...] = ()
    trigrams: int = 0


class Copies:
    """An archive only grows, and its writers take turns. So a copy is good while its newest row is still stored."""

    def __init__(self) -> None:
        self._held: dict[Name, _Copy] = {}  # the last used last
        self._lock = Lock()

    def index(self, db: Connection, name: Name) -> "ScanningIndex":
        copy = self._held.get(name, _Copy())
        rows = db.execute(_SINCE, name.params(last=copy.last[0]), binary=True).fetchall()
        if rows and rows[0][:2] == copy.last:
            del rows[0]
        elif copy.last[0]:
            self.forget(name)
            return self.index(db, name)
        if rows:
            texts, sources = ([row[1:] for row in rows if row[2] == kind] for kind in ("text", "sources"))
            folded = [_folded(row[-1].decode(errors="replace")) for row in texts]
            trigrams = copy.trigrams + sum(map(_trigrams, folded))
            copy = _Copy(
                rows[-1][:2], (*copy.texts, *texts), (*copy.folded, *folded), (*copy.sources, *sources), trigrams
            )
        with self._lock:
            self._held.pop(name, None)
            others = self._held.values()
            while others and (
                len(others) >= _KEPT_COPIES or sum(each.trigrams for each in (*others, copy)) > _KEPT_CHARACTERS
            ):
                del self._held[next(iter(self._held))]
            self._held[name] = copy
        return ScanningIndex(copy)

    def forget(self, name: Name) -> None:
        with self._lock:
            self._held.pop(name, None)


class ScanningIndex:
    """For one search."""

    def __init__(self, copy: _Copy) -> None:
        self._copy = copy
        self._scanned: dict[str, set[int]] = {}

    def ranked(self, terms: Sequence[str], *, every: bool) -> Texts:
        folded, phrases = self._copy.folded, [phrase for term in terms for phrase in _phrases(term)]
        if not (found := self._with(terms, every=every)):
            return
        average = self._copy.trigrams / len(folded) or 1
        idf = {phrase: _idf(len(folded), len(self._having(phrase))) for phrase in phrases}

        def score(at: int) -> float:
            damping = _K1 * (1 - _B + _B * _trigrams(folded[at]) / average)
            counts = ((phrase, folded[at].count(phrase)) for phrase in phrases if at in self._having(phrase))
            return sum(idf[phrase] * (count * (_K1 + 1) / (count + damping)) for phrase, count in counts)

        yield from (checked_original(*self._copy.texts[at]) for at in sorted(sorted(found), key=score, reverse=True))

    def newest(self, terms: Sequence[str]) -> Texts:
        return (checked_original(*self._copy.texts[at]) for at in sorted(self._with(terms, every=False), reverse=True))

    def sources(self) -> Texts:
        return (checked_original(*row) for row in self._copy.sources)

    def _with(self, terms: Sequence[str], *, every: bool) -> set[int]:
        found: set[int] | None = None
        for term in sorted(terms, key=len, reverse=True):
            having = set().union(*map(self._having, _phrases(term)))
            found = having if found is None else found & having if every else found | having
            if every and not found:
                break
        return found or set()

    def _having(self, phrase: str) -> set[int]:
        """A phrase is looked for only in the texts with its longest word, which a search needs next in any case."""
        if phrase not in self._scanned:
            folded, word = self._copy.folded, max(phrase.split(" "), key=len)
            texts = enumerate(folded) if word == phrase else ((at, folded[at]) for at in self._having(word))
            self._scanned[phrase] = {at for at, text in texts if phrase in text}
        return self._scanned[phrase]


def _folded(text: str) -> str:
    return text.lower().replace("ς", "σ").replace("\0", " ")


def _trigrams(text: str) -> int:
    return max(0, len(text) - TRIGRAM + 1)


def _phrases(term: str) -> list[str]:
    return [_folded(each) for each in spellings(term)]


def _idf(texts: int, with_phrase: int) -> float:
    return max(_LEAST_IDF, math.log((texts - with_phrase + 0.5) / (with_phrase + 0.5)))
