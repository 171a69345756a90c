"""Decides which conversation a request belongs to, and so which stored text its model can reach.

A host that names its conversations is believed, and so is one that says that a conversation was started from another.

Without a name there are only the messages, and strangers may share an opening of any length, such as a set of worked
examples. So such a request joins a conversation only if it has the same credentials and end user, and one of these:

1. It begins with the conversation's whole latest history. All that is stored is then its own.
2. It begins with all but the end of that history, and is longer, because some programs end each request with a fresh
   reminder. What the two share must reach past the conversation's opening, into messages that nobody else has sent.

Anything else, a rewind too, is a new conversation that shares nothing. It is never a fork, since a fork goes on citing
its parent's transcript while the parent adds to it.
"""

import hashlib
import sqlite3
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from turnfold_server.gateway.histories import DIGEST_BYTES, OPENING_MESSAGES, shared_messages
from turnfold_server.gateway.requests import ModelRequest, is_system_message

_MOST_KNOWN = 1000
_STEP_MESSAGES = 12  # More than this at once were not written here, and may be anyone's.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
DROP TABLE IF EXISTS histories;
CREATE TABLE IF NOT EXISTS conversations (
    key TEXT PRIMARY KEY, owner BLOB, system BLOB, state TEXT, opening INTEGER, settled BLOB, ending BLOB, used_at REAL,
    way_back TEXT
);
CREATE INDEX IF NOT EXISTS by_use ON conversations (used_at);
"""

# `shared`: its first request came twice. Two models may know its files' paths, so nobody may add to them.
_State = Literal["opened", "shared", "continued"]


class _Row(NamedTuple):
    """A conversation and its latest history. Lengths are in bytes of digests."""

    key: str
    owner: bytes | None = None  # A digest of the credentials, salted with the key. None if the host gave the key.
    system: bytes = b""
    state: _State = "opened"
    opening: int = 0  # What others may have too: its first history, or a later one that came twice or all at once.
    settled: bytes = b""
    ending: bytes = b""  # What a program may rewrite: the last message, and a system message just before it.
    used_at: float = 0
    way_back: str = ""  # Where its originals are, once the host has replaced its history with a summary.

    @property
    def digests(self) -> bytes:
        return self.settled + self.ending


class Found(NamedTuple):
    key: str
    earlier: bytes | None  # The digests of its latest history. None if it is new.
    fork_of: str | None
    way_back: str


class Conversations:
    """The recent conversations, in a file that several gateways may share. It has digests only."""

    def __init__(self, path: Path, warn: Callable[[str], object]) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._database, self._warn = _connect(path), warn

    def named(self, key: str) -> bytes | None:
        """The digests of the latest history that came under this key."""
        found = self._rows("key = ?", key)
        return found[0].digests if found else None

    def find(self, request: ModelRequest, digests: bytes, *, is_turn: bool) -> Found:
        """A turn is recorded in the same transaction, so that of two that part ways, only one gets the old key."""
        try:
            return self._find(request, digests, is_turn=is_turn)
        except sqlite3.Error as error:
            # To add to a conversation whose row is out of date would let a stranger in later. So none is continued.
            self._warn(f"Conversations will be planned afresh, now and after a restart: {error}.")
            self._database.close()
            self._database = _connect(":memory:")
            return self._find(request, digests, is_turn=is_turn)

    def set_way_back(self, key: str, text: str) -> None:
        self._database.execute("UPDATE conversations SET way_back = ? WHERE key = ?", (text, key))

    def close(self) -> None:
        self._database.close()

    def _find(self, request: ModelRequest, digests: bytes, *, is_turn: bool) -> Found:
        with self._database:
            self._database.execute("BEGIN IMMEDIATE" if is_turn else "BEGIN")
            row, fork_of = self._choose(request, digests)
            if is_turn:
                self._save(row, request, digests)
            return Found(row.key, row.digests or None, fork_of, row.way_back)

    def _choose(self, request: ModelRequest, digests: bytes) -> tuple[_Row, str | None]:
        key, parent = request.caller.key, request.caller.parent
        if key is None:
            return self._recognise(request, digests), None
        if rows := self._rows("key = ?", key):
            return rows[0], None
        # A subagent that is given none of its parent's work has no use for its archive.
        for row in self._rows("key = ?", parent) if parent else ():
            if shared_messages(digests, row.digests) > max(OPENING_MESSAGES, len(digests) // DIGEST_BYTES // 2):
                return _Row(key, way_back=row.way_back), parent
        return _Row(key), None

    def _recognise(self, request: ModelRequest, digests: bytes) -> _Row:
        rows = self._rows("owner NOT NULL AND settled = substr(?, 1, length(settled))", digests)
        system, owner = _digest(request.whole_system), [request.caller.credentials, request.end_user]
        whole = [row for row in rows if digests.startswith(row.digests)]
        nearly = [row for row in rows if len(row.digests) < len(digests) and not digests.startswith(row.digests)]

        def best(candidates: list[_Row]) -> _Row | None:
            ranked = sorted(candidates, key=lambda row: (len(row.digests), row.system == system, row.used_at))
            return next((row for row in reversed(ranked) if row.owner == _digest([row.key, owner])), None)

        def opening_after(row: _Row) -> int:
            return row.opening if len(digests) - len(row.digests) <= _STEP_MESSAGES * DIGEST_BYTES else len(digests)

        exact = best([row for row in whole if row.digests != digests or row.system == system])
        if exact and exact.digests == digests:  # It is a retry, or a stranger with the same opening.
            state: _State = "continued" if exact.state == "continued" else "shared"
            return exact._replace(state=state, opening=len(digests) + DIGEST_BYTES)  # Their replies may be alike too.
        if exact and exact.state != "shared":
            return exact._replace(state="continued", opening=opening_after(exact))
        if (near := best(nearly)) and near.state != "shared" and len(near.settled) > near.opening:
            return near._replace(state="continued", opening=opening_after(near))
        # A program whose every ending differs gets new keys only until its history has outgrown the first one.
        key, opening = f"gateway-{uuid.uuid4().hex[:12]}", opening_after(near) if near else len(digests)
        return _Row(key, _digest([key, owner]), state="continued" if exact else "opened", opening=opening)

    def _save(self, row: _Row, request: ModelRequest, digests: bytes) -> None:
        messages = request.messages
        settled = len(digests) - DIGEST_BYTES * (2 if len(messages) > 1 and is_system_message(messages[-2]) else 1)
        system = _digest(request.whole_system) if row.owner else b""
        latest = row._replace(system=system, settled=digests[:settled], ending=digests[settled:], used_at=time.time())
        self._database.execute("REPLACE INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", latest)
        if not row.digests:
            oldest = "SELECT rowid FROM conversations ORDER BY used_at DESC LIMIT -1 OFFSET ?"
            self._database.execute(f"DELETE FROM conversations WHERE rowid IN ({oldest})", (_MOST_KNOWN,))

    def _rows(self, condition: str, value: str | bytes) -> list[_Row]:
        return [
            _Row(*row) for row in self._database.execute(f"SELECT * FROM conversations WHERE {condition}", (value,))
        ]


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript(_SCHEMA)
    return database


def _digest(value: object) -> bytes:
    return hashlib.sha256(msgspec.json.encode(value)).digest()[:DIGEST_BYTES]
