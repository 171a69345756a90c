"""Full-text search in one conversation's database.

The index is brought up to date by a search, never by a request for a view. Trigrams find parts of names, and CJK words.
"""

import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice

from turnfold_engine.plans.archive import Original
from turnfold_engine.serving.search import best, has_term, spellings

_TRIGRAM = 3
_INDEXED = "SELECT handle, kind, o.text FROM search(?) JOIN originals o ON o.id = search.rowid ORDER BY rank"
_EVERY = "SELECT handle, kind, text FROM originals WHERE kind = 'text' ORDER BY id DESC"


def search(db: sqlite3.Connection, terms: Sequence[str], limit: int) -> list[Original]:
    """The texts with every term. Only if there are none, those with any."""
    _update_index(db)
    with closing(_with_every(db, terms)) as candidates:
        if (found := best(candidates, terms, limit)) or len(terms) == 1:
            return found
    with closing(_with_any(db, terms)) as candidates:
        return list(dict.fromkeys(islice(candidates, 2 * limit)))[:limit]


def _update_index(db: sqlite3.Connection) -> None:
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(text, content='', tokenize='trigram')")
    (indexed,) = db.execute("SELECT rowid FROM search ORDER BY rowid DESC LIMIT 1").fetchone() or [0]
    fresh = db.execute("SELECT id, text FROM originals WHERE kind = 'text' AND id > ? ORDER BY id", [indexed])
    rows = ((row, text.replace("\0", " ")) for row, text in fresh)  # FTS5 stops at a NUL
    db.executemany("INSERT INTO search (rowid, text) VALUES (?, ?)", rows)


def _with_every(db: sqlite3.Connection, terms: Sequence[str]) -> Generator[Original, None, None]:
    long, short = _by_length(terms)
    if len(terms) > 1:
        yield from _matching(db, [" ".join(terms)], "AND")
    yield from (found for found in _matching(db, long, "AND") if all(has_term(found.text, term) for term in short))


def _with_any(db: sqlite3.Connection, terms: Sequence[str]) -> Generator[Original, None, None]:
    long, short = _by_length(terms)
    if long:
        yield from _matching(db, long, "OR")
    # Two letters are in every text, but two ideographs are a word.
    if words := [term for term in short if not term.isascii()]:
        yield from (found for found in _matching(db, [], "OR") if any(has_term(found.text, word) for word in words))


def _by_length(terms: Sequence[str]) -> tuple[list[str], list[str]]:
    """Splits the terms into those that the index can find and those that are too short for it."""
    return [term for term in terms if len(term) >= _TRIGRAM], [term for term in terms if len(term) < _TRIGRAM]


def _matching(db: sqlite3.Connection, terms: Sequence[str], joined_by: str) -> Iterator[Original]:
    """The matching texts, best first. With no terms, it gives every text, newest first."""
    quoted = (" OR ".join('"{}"'.format(each.replace('"', '""')) for each in spellings(term)) for term in terms)
    rows = (
        db.execute(_INDEXED, [f" {joined_by} ".join(f"({each})" for each in quoted)]) if terms else db.execute(_EVERY)
    )
    with closing(rows):
        yield from map(Original._make, rows)
