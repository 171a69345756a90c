"""Decodes a `Content-Encoding` a piece at a time, and never makes much more than it is allowed to."""

import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
# A body in one of these may be several frames, and each frame needs a new decompressor.
_FRAMED: dict[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, _GZIP_OR_ZLIB),
    "deflate": partial(zlib.decompressobj, _GZIP_OR_ZLIB),
    "zstd": zstd.ZstdDecompressor,
}


class TooLarge(Exception):
    pass


class Undecodable(Exception):
    """The encoding is unknown, or the bytes are not in it."""


class Decoder:
    def __init__(self, encoding: str | None) -> None:
        self._encoding = (encoding or "identity").strip().lower()
        self._decompressor: Any = None

    def decode(self, piece: bytes, max_bytes: int) -> bytes:
        """The next piece's content. After an exception, the decoder cannot be used again."""
        try:
            content = self._decode(piece, max_bytes + 1)
        except (zlib.error, zstd.ZstdError, brotli.error):
            raise Undecodable from None
        if len(content) > max_bytes:
            raise TooLarge
        return content

    def _decode(self, piece: bytes, stop_at: int) -> bytes:
        if self._encoding == "identity":
            return piece
        if self._encoding == "br":
            self._decompressor = self._decompressor or brotli.Decompressor()
            return bytes(self._decompressor.process(piece, output_buffer_limit=stop_at))
        if self._encoding not in _FRAMED:
            raise Undecodable
        contents, size = [], 0
        while piece and size < stop_at:
            if self._decompressor is None or self._decompressor.eof:
                self._decompressor = _FRAMED[self._encoding]()
            contents.append(self._decompressor.decompress(piece, stop_at - size))
            size += len(contents[-1])
            piece = self._decompressor.unused_data
        return b"".join(contents)
