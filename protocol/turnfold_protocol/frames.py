"""The LSP base protocol: headers, an empty line, then `Content-Length` bytes of body."""

import re
from collections.abc import Iterator
from io import BufferedReader
from typing import IO

_HEADER = re.compile(rb"([A-Za-z][A-Za-z0-9-]*):(.*)\n")
_LINE_SO_FAR = re.compile(rb"[A-Za-z][A-Za-z0-9-]*+(?::|\Z)|\r?\n|\r\Z")
_LENGTH = re.compile(rb"[0-9]{1,10}")
_MOST_LENGTH = 2**32  # past this it is a mistake, and skipping that much would look like a hang
_MAX_HEADER_BYTES = 1024
_CHUNK_BYTES = 1 << 16


class BrokenFrame(Exception):
    """The next frame cannot be found. The message quotes no input, which may be conversation text."""


class OversizedFrame(Exception):
    """Raised before the body is read. Once `pieces` is used up, the stream is at the next frame."""

    def __init__(self, length: int, max_bytes: int, pieces: Iterator[bytes]) -> None:
        super().__init__(f"The message has {length} bytes, and the limit is {max_bytes}")
        self.pieces = pieces


def write_frame(stream: IO[bytes], body: bytes) -> None:
    stream.write(b"Content-Length: %d\r\n\r\n" % len(body))
    stream.write(body)
    stream.flush()


def read_frame(stream: BufferedReader, max_bytes: int | None = None) -> bytes | None:
    """The next body, or None when the stream ends between frames."""
    length = _read_length(stream)
    if length is None:
        return None
    if max_bytes is not None and length > max_bytes:
        raise OversizedFrame(length, max_bytes, _pieces(stream, length))
    if len(body := stream.read(length)) < length:
        raise _cut_short()
    return body


def _read_length(stream: BufferedReader) -> int | None:
    # A frame written by hand often has a line break after its body.
    while (first := stream.peek(1)[:1]).isspace():
        stream.read(1)
    if not first:
        return None
    lengths: set[bytes] = set()
    while True:
        # JSON in the place of a header may have no line break: do not wait for one.
        line = stream.readline(_MAX_HEADER_BYTES) if _LINE_SO_FAR.match(stream.peek(1)) else b""
        if line in (b"\r\n", b"\n"):
            break
        if not (header := _HEADER.fullmatch(line)):
            raise BrokenFrame(
                f"expected {'an empty line after the headers' if lengths else 'a `Content-Length` header'}"
            )
        if header[1].lower() == b"content-length":
            lengths.add(header[2].strip())
    if len(lengths) != 1 or not _LENGTH.fullmatch(length := lengths.pop()) or int(length) > _MOST_LENGTH:
        raise BrokenFrame("expected one `Content-Length` header, with the body's size in bytes")
    return int(length)


def _pieces(stream: BufferedReader, length: int) -> Iterator[bytes]:
    while length:
        if not (piece := stream.read1(min(length, _CHUNK_BYTES))):
            raise _cut_short()
        length -= len(piece)
        yield piece


def _cut_short() -> BrokenFrame:
    return BrokenFrame("the input ended before `Content-Length` bytes had come")
