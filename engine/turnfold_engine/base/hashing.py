"""The one hash behind digests, handles, revisions and job keys."""

import hashlib
from bisect import bisect_left

import msgspec

DIGEST_BYTES = 8


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:DIGEST_BYTES]


def digest_of(value: object) -> bytes:
    return digest(msgspec.msgpack.encode(value))


def shared_messages(digests: bytes, others: bytes) -> int:
    """How many leading messages two histories have in common, given each one's digests end to end."""
    length = len(digests) // DIGEST_BYTES
    if others.startswith(digests):
        return length
    return bisect_left(
        range(length), True, key=lambda last: not others.startswith(digests[: (last + 1) * DIGEST_BYTES])
    )
