"""The most that a request may hold. Each limit is far above real use, and keeps a mistake from costing much memory."""

from collections.abc import Iterator
from itertools import accumulate

MAX_FRAME_BYTES = 256 * 2**20
MAX_VALUES = 4_000_000  # in one frame: decoded, a value takes some thirty times the two bytes that it needs in JSON
MAX_MESSAGES = 100_000  # in a history; and items in any other list or map among the params
MAX_DEPTH = 200  # arrays and objects, one inside another, in a message or a tool's arguments

_CHUNK_BYTES = 1 << 20
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)).difference(b'[]{},"'))
_NOT_OPENING = bytes(set(range(256)).difference(b"[{"))
_STEPS = {ord("["): 1, ord("]"): -1, ord(","): 0}


def has_too_many_values(document: bytes) -> bool:
    """Every value but the outermost follows a comma or an opening bracket. An empty array or object counts twice."""
    if len(document) <= MAX_VALUES:
        return False
    if sum(map(document.count, (b",", b"[", b"{"))) < MAX_VALUES:
        return False
    counts = accumulate(len(piece) - piece.count(b"]") for piece in _structure(document))
    return any(count >= MAX_VALUES for count in counts)


def is_too_deep(document: bytes) -> bool:
    """Python's own limit differs between versions, and with how deep the caller is."""
    if len(document) <= MAX_DEPTH or len(document.translate(None, _NOT_OPENING)) <= MAX_DEPTH:
        return False
    steps = (_STEPS[mark] for piece in _structure(document) for mark in piece)
    return any(depth > MAX_DEPTH for depth in accumulate(steps))


def _structure(document: bytes) -> Iterator[bytes]:
    """The commas and brackets that are outside strings, a piece at a time. Braces are given as brackets."""
    in_string, escape = False, b""
    for start in range(0, len(document), _CHUNK_BYTES):
        chunk = (escape + document[start : start + _CHUNK_BYTES]).replace(b"\\\\", b"")
        escape = b"\\" if chunk.endswith(b"\\") else b""
        between_quotes = chunk.replace(b'\\"', b"").translate(_ONE_BRACKET, _NOT_STRUCTURE).split(b'"')
        yield b"".join(between_quotes[in_string::2])
        in_string ^= len(between_quotes) % 2 == 0
