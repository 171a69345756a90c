"""The size of an image or a file, read from its header."""

import base64
import wave
from contextlib import suppress
from io import BytesIO

from msgspec import Struct

from turnfold_engine.base.parts import Media

_MAX_PIXELS = 180_000_000  # a header that declares more is taken to be damaged
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class Measure(Struct, frozen=True):
    """The size of an attachment, as far as it is known. One that is not inline has 0 bytes."""

    bytes: int
    width: int | None = None
    height: int | None = None
    pages: int | None = None
    seconds: float | None = None


def content(media: Media) -> bytes | None:
    """The bytes of an inline attachment, in either base64 alphabet, wrapped or not, padded or not."""
    if media.data is None:
        return None
    try:
        digits = media.data.encode("ascii").translate(_FROM_URL_SAFE, b" \t\r\n")
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError:
        return None


def measure(media: Media) -> Measure:
    """The type is detected from the bytes, since the declared type is often missing or wrong."""
    data = content(media)
    if not data:
        return Measure(0)
    # On damaged input, the libraries raise exceptions of any type.
    with suppress(Exception):
        if data[8:12] == b"WAVE":
            return _measure_wave(data)
        return _measure_pdf(data) if data.startswith(b"%PDF-") else _measure_image(data)
    return Measure(len(data))


def _measure_image(data: bytes) -> Measure:
    """`Image.open` would warn of a large image, and a warning cannot be silenced for one thread alone."""
    from PIL import GifImagePlugin, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

    # These are the formats that providers accept. Pillow's other readers never see untrusted bytes.
    for reader in (
        PngImagePlugin.PngImageFile,
        JpegImagePlugin.JpegImageFile,
        GifImagePlugin.GifImageFile,
        WebPImagePlugin.WebPImageFile,
    ):
        with suppress(SyntaxError), reader(BytesIO(data)) as image:  # Pillow's error for another format
            if image.width * image.height <= _MAX_PIXELS:
                return Measure(len(data), image.width, image.height)
    return Measure(len(data))


def _measure_wave(data: bytes) -> Measure:
    """A recording that was streamed has no true length in its header, so only the rate is read from there."""
    with wave.open(BytesIO(data)) as sound:
        bytes_a_second = sound.getframerate() * sound.getsampwidth() * sound.getnchannels()
        return Measure(len(data), seconds=len(data) / bytes_a_second)


def _measure_pdf(data: bytes) -> Measure:
    from pypdf import PdfReader

    return Measure(len(data), pages=len(PdfReader(BytesIO(data)).pages) or None)
