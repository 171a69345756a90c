"""Finds the id and method of a message that cannot be parsed, since its sender waits for an answer under that id."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

Members = dict[bytes, object]

_SHORT_BYTES = 1 << 18
_END_BYTES = 4096
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_MEMBER = rb'"(?P<key>id|method)"\s*+:\s*+(?P<value>%b|-?\d++(?=\s*+[,}]))' % _STRING
_LANDMARK = re.compile(rb"(?P<open>[\[{]++)|(?P<close>[\]}]++)|%b|%b?" % (_MEMBER, _STRING), re.DOTALL)
_LAST_MEMBERS = re.compile(rb'(?:,\s*+"(?:id|method|jsonrpc)"\s*+:\s*+(?:%b|-?\d++)\s*+)++}\s*+\Z' % _STRING)


def members_of(body: bytes) -> Members:
    """The top-level `id` and `method`. Only the two ends of a long body are read."""
    found = _outermost(body[:_SHORT_BYTES])
    return _last(body[-_END_BYTES:]) | found if len(body) > _SHORT_BYTES else found


def members_of_stream(pieces: Iterator[bytes]) -> Members:
    """As `members_of`, but stops reading once it has the id, which most clients send first."""
    head, tail, found = b"", b"", Members()
    for piece in pieces:
        if len(head) < _END_BYTES:
            head += piece
            if b"id" in (found := _outermost(head)):
                return found
        tail = (tail + piece)[-_END_BYTES:]
    return _last(tail) | found


def _outermost(body: bytes) -> Members:
    found: Members = {}
    depth = 0
    for landmark in _LANDMARK.finditer(body):
        depth += len(landmark["open"] or b"") - len(landmark["close"] or b"")
        if depth == 1 and landmark["key"]:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                found[landmark["key"]] = msgspec.json.decode(landmark["value"])
        if depth <= 0 or len(found) == 2:
            break
    return found


def _last(tail: bytes) -> Members:
    members = _LAST_MEMBERS.search(tail)
    return _outermost(b"{" + members[0]) if members else {}
