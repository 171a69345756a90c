"""Compares histories by the digests of their messages."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw

DIGEST_BYTES = 8
OPENING_MESSAGES = 4  # Unrelated conversations often have nearly this many in common.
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
    return digests.startswith(earlier[: max(len(earlier) - DIGEST_BYTES, OPENING_MESSAGES * DIGEST_BYTES)])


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
