"""The search index in one conversation's database. A search brings it up to date, and a request for a view never."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from turnfold_engine.base.originals import Original
from turnfold_server.service.ranking import spellings
from turnfold_server.stores.search import Texts
from turnfold_server.stores.sqlite.tables import read_originals

_RANKED = "SELECT handle, kind, o.text FROM search(?) JOIN originals o ON o.id = search.rowid ORDER BY rank"
_NEWEST = "SELECT handle, kind, text FROM originals WHERE kind = 'text' ORDER BY id DESC"
_SOURCES = "SELECT handle FROM originals WHERE handle > 's' AND kind = 'sources' ORDER BY +id"


class TrigramIndex:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def _update(self) -> None:
        db = self._db
        db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(text, content='', tokenize='trigram')")
        (indexed,) = db.execute("SELECT rowid FROM search ORDER BY rowid DESC LIMIT 1").fetchone() or [0]
        fresh = db.execute("SELECT id, text FROM originals WHERE kind = 'text' AND id > ? ORDER BY id", [indexed])
        rows = ((row, text.replace("\0", " ")) for row, text in fresh)  # FTS5 stops at a NUL
        db.executemany("INSERT INTO search (rowid, text) VALUES (?, ?)", rows)

    def ranked(self, terms: Sequence[str], *, every: bool) -> Texts:
        self._update()
        quoted = (" OR ".join('"{}"'.format(each.replace('"', '""')) for each in spellings(term)) for term in terms)
        return self._texts(_RANKED, (" AND " if every else " OR ").join(f"({each})" for each in quoted))

    def newest(self, terms: Sequence[str]) -> Texts:
        return self._texts(_NEWEST)

    def sources(self) -> Texts:
        yield from read_originals(self._db, [handle for (handle,) in self._db.execute(_SOURCES)]).values()

    def _texts(self, query: str, *params: str) -> Texts:
        with closing(self._db.execute(query, params)) as rows:
            yield from map(Original._make, rows)
