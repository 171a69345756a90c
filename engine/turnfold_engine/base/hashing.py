"""The one hash behind digests, handles, revisions and job keys."""

import hashlib
import re
from bisect import bisect_left

import msgspec

DIGEST_BYTES = 8
_HANDLE_DIGITS = 15  # Tokenizers take digits three at a time, so this is cheaper than hex.
_HANDLE_COUNT = 10**_HANDLE_DIGITS
HANDLE = re.compile(rf"\bh\d{{{_HANDLE_DIGITS}}}\b")


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:DIGEST_BYTES]


def digest_of(value: object) -> bytes:
    return digest(msgspec.msgpack.encode(value))


def as_handle(hashed: bytes) -> str:
    return "h" + str(int.from_bytes(hashed) % _HANDLE_COUNT).zfill(_HANDLE_DIGITS)


def shared_messages(digests: bytes, others: bytes) -> int:
    """How many leading messages two histories have in common, given each one's concatenated digests."""
    if others.startswith(digests):
        return len(digests) // DIGEST_BYTES
    ends = range(DIGEST_BYTES, len(digests) + 1, DIGEST_BYTES)
    return bisect_left(ends, True, key=lambda end: not others.startswith(digests[:end]))


def split_digests(digests: bytes) -> list[bytes]:
    return [digests[at : at + DIGEST_BYTES] for at in range(0, len(digests), DIGEST_BYTES)]
