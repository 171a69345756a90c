"""Full-text search of one conversation's originals.

Each conversation has an index of its own, so no ranking draws on another's text and deleting one is dropping a table.
It is brought up to date by a search, never by a request for a view. Trigrams find parts of names, and CJK words.
"""

import sqlite3
from collections.abc import Sequence

from turnfold_engine.archive import Original

_TRIGRAM = 3


def update_index(db: sqlite3.Connection, name: str) -> None:
    index = _index(name)
    db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS {index} USING fts5(text, content='', tokenize='trigram')")
    (indexed,) = db.execute(f"SELECT rowid FROM {index} ORDER BY rowid DESC LIMIT 1").fetchone() or [0]
    fresh = "SELECT id, text FROM originals WHERE conversation = ? AND kind = 'text' AND id > ? ORDER BY id"
    rows = ((row, text.replace("\0", " ")) for row, text in db.execute(fresh, [name, indexed]))  # FTS5 stops at a NUL
    db.executemany(f"INSERT INTO {index} (rowid, text) VALUES (?, ?)", rows)


def drop_index(db: sqlite3.Connection, name: str) -> None:
    db.execute(f"DROP TABLE IF EXISTS {_index(name)}")


def find(db: sqlite3.Connection, name: str, terms: Sequence[str], limit: int) -> list[Original]:
    """The texts with the whole phrase, then those with every term. Only if there are none, those with any."""
    phrase = _having(db, name, [" ".join(terms)], "AND", limit) if len(terms) > 1 else []
    found = phrase + _having(db, name, terms, "AND", limit)
    if not found and len(terms) > 1:
        # Two letters are in every text, but two ideographs are a word.
        long = [term for term in terms if len(term) >= _TRIGRAM]
        short = [term for term in terms if len(term) < _TRIGRAM and not term.isascii()]
        found = [each for some in (long, short) if some for each in _having(db, name, some, "OR", limit)]
    return list(dict.fromkeys(found))[:limit]


def _having(db: sqlite3.Connection, name: str, terms: Sequence[str], joined_by: str, limit: int) -> list[Original]:
    long = ['"{}"'.format(term.replace('"', '""')) for term in terms if len(term) >= _TRIGRAM]
    short = [term for term in terms if len(term) < _TRIGRAM]
    scan = f" {joined_by} ".join(["instr(lower(o.text), lower(?))"] * len(short)) or "1"
    index = _index(name)
    source = f"{index}(?) JOIN originals o ON o.id = {index}.rowid" if long else "originals o"
    rows = db.execute(
        f"SELECT o.handle, o.kind, o.text FROM {source} WHERE o.conversation = ? AND o.kind = 'text' AND ({scan}) "
        f"ORDER BY {'rank' if long else 'o.id DESC'} LIMIT ?",
        [*([f" {joined_by} ".join(long)] if long else []), name, *short, limit],
    )
    return [Original(*row) for row in rows]


def _index(name: str) -> str:
    return f"search_{name}"  # a stored name is hexadecimal
