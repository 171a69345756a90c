"""Recognises a conversation by its messages, across restarts. Only their digests are kept."""

import hashlib
import sqlite3
import time
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

DIGEST_BYTES = 8
_MOST_KNOWN = 1000
_OPENING_MESSAGES = 4  # Unrelated conversations often have nearly this many in common.
_CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")


def digests_of(format_name: str, messages: Iterable[Raw]) -> bytes:
    """A digest of each message, concatenated. A host's moving of its cache markers does not change them."""
    return b"".join(
        hashlib.sha256(msgspec.json.encode([format_name, _comparable(message)], order="sorted")).digest()[:DIGEST_BYTES]
        for message in messages
    )


def shared_messages(first: bytes, second: bytes) -> int:
    """How many messages at the start of two histories are the same, given their digests."""
    lengths = range(1, min(len(first), len(second)) // DIGEST_BYTES + 1)
    return bisect_left(lengths, True, key=lambda length: not first.startswith(second[: length * DIGEST_BYTES]))


def continues(digests: bytes, earlier: bytes) -> bool:
    """Past the opening, the last message may differ, because some programs end each request with a fresh reminder."""
    return digests.startswith(earlier[: max(len(earlier) - DIGEST_BYTES, _OPENING_MESSAGES * DIGEST_BYTES)])


def without_cache_markers(node: Any) -> Any:
    """A copy of a message or a block. Calls' arguments are left alone."""
    if isinstance(node, list):
        return [without_cache_markers(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        name: without_cache_markers(value) if name in ("content", "output") else value
        for name, value in node.items()
        if name not in _CACHE_MARKERS
    }


def _comparable(raw: Raw) -> Any:
    """A host turns a string into a list of one block in order to mark it, so the two count as equal."""
    message = without_cache_markers(msgspec.json.decode(raw))
    match message:
        case {"content": [{"type": "text" | "input_text", "text": text}]}:
            message["content"] = text
    return message


class KnownHistories:
    """The latest history of each recent conversation. The file is read once, and written on each turn."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._database = sqlite3.connect(path, isolation_level=None)
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS histories (key TEXT PRIMARY KEY, used_at REAL NOT NULL, digests BLOB NOT NULL);"
        )
        rows = self._database.execute("SELECT key, digests FROM histories ORDER BY used_at")
        self._digests: dict[str, bytes] = dict(rows)  # The least recently used comes first.

    def get(self, key: str) -> bytes | None:
        return self._digests.get(key)

    def continued_by(self, digests: bytes) -> str | None:
        """The key of the longest history that this one continues."""
        keys = (key for key, earlier in reversed(self._digests.items()) if continues(digests, earlier))
        return max(keys, key=lambda key: len(self._digests[key]), default=None)

    def parent_of(self, digests: bytes) -> str | None:
        """The key of the history that a new one branches from, if most of the new one is shared with it."""
        shared = {key: shared_messages(digests, earlier) for key, earlier in reversed(self._digests.items())}
        least = max(_OPENING_MESSAGES + 1, len(digests) // DIGEST_BYTES // 2)
        return max((key for key in shared if shared[key] >= least), key=shared.__getitem__, default=None)

    def save(self, key: str, digests: bytes) -> None:
        """If this raises `sqlite3.Error`, the history is still known until the process ends."""
        self._digests.pop(key, None)
        self._digests[key] = digests
        while len(self._digests) > _MOST_KNOWN:
            del self._digests[oldest := next(iter(self._digests))]
            self._database.execute("DELETE FROM histories WHERE key = ?", (oldest,))
        self._database.execute("REPLACE INTO histories VALUES (?, ?, ?)", (key, time.time(), digests))

    def close(self) -> None:
        self._database.close()
