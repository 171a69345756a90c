"""The LSP base protocol: headers, an empty line, then `Content-Length` bytes of body."""

import re
from io import BufferedReader
from typing import IO

_HEADER = re.compile(rb"([A-Za-z][A-Za-z0-9-]*):[ \t]*(.*?)\s*")
_LENGTH = re.compile(rb"[0-9]{1,18}")
_MAX_HEADER_BYTES = 1024
_CHUNK_BYTES = 1 << 16


class BrokenFrame(Exception):
    """The next frame cannot be found. The message quotes no input, which may be conversation text."""


class OversizedFrame(Exception):
    """A frame was skipped, all but its `head`. The stream is at the next one."""

    def __init__(self, length: int, max_bytes: int, head: bytes) -> None:
        super().__init__(f"The message has {length} bytes, and the limit is {max_bytes}")
        self.head = head


def write_frame(stream: IO[bytes], body: bytes) -> None:
    stream.write(b"Content-Length: %d\r\n\r\n" % len(body))
    stream.write(body)
    stream.flush()


def read_frame(stream: BufferedReader, max_bytes: int | None = None) -> bytes | None:
    """The next body, or None when the stream ends between frames."""
    length = _read_length(stream)
    if length is None:
        return None
    if max_bytes is None or length <= max_bytes:
        return _read_exactly(stream, length)
    head = _read_exactly(stream, min(length, _CHUNK_BYTES))
    for position in range(len(head), length, _CHUNK_BYTES):
        _read_exactly(stream, min(length - position, _CHUNK_BYTES))
    raise OversizedFrame(length, max_bytes, head)


def _read_length(stream: BufferedReader) -> int | None:
    # A frame written by hand often has a line break after its body.
    while (first := stream.peek(1)[:1]).isspace():
        stream.read(1)
    if not first:
        return None
    if not first.isalpha():  # JSON with no header may have no line break either: do not wait for one
        raise BrokenFrame("expected a `Content-Length` header")
    length = b""
    while (line := stream.readline(_MAX_HEADER_BYTES)) not in (b"\r\n", b"\n"):
        header = _HEADER.fullmatch(line)
        if not header or not line.endswith(b"\n"):
            raise BrokenFrame("expected a `Name: value` header or an empty line")
        if header[1].lower() == b"content-length":
            length = header[2]
    if not _LENGTH.fullmatch(length):
        raise BrokenFrame("expected a `Content-Length` header with a number of bytes")
    return int(length)


def _read_exactly(stream: BufferedReader, length: int) -> bytes:
    content = stream.read(length)
    if len(content) < length:
        raise BrokenFrame("the input ended before `Content-Length` bytes had come")
    return content
