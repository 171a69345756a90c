"""The one hash behind digests, handles, revisions and job keys."""

import hashlib

import msgspec

DIGEST_BYTES = 8


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:DIGEST_BYTES]


def digest_of(value: object) -> bytes:
    return digest(msgspec.msgpack.encode(value))
