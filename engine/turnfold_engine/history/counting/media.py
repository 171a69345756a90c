"""The size of an image or a file, read from its header."""

import base64
import warnings
from contextlib import suppress
from io import BytesIO

from msgspec import Struct

from turnfold_engine.base.parts import Media

# These are the formats that providers accept. Pillow's other readers never see untrusted bytes.
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class Measure(Struct, frozen=True):
    """The size of an attachment, as far as it is known. One that is not inline has 0 bytes."""

    bytes: int
    width: int | None = None
    height: int | None = None
    pages: int | None = None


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
    # On damaged input, both libraries give warnings and raise exceptions of any type.
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        return _measure_pdf(data) if data.startswith(b"%PDF-") else _measure_image(data)
    return Measure(len(data))


def _measure_image(data: bytes) -> Measure:
    from PIL import Image

    with Image.open(BytesIO(data), formats=_IMAGE_FORMATS) as image:
        return Measure(len(data), image.width, image.height)


def _measure_pdf(data: bytes) -> Measure:
    from pypdf import PdfReader

    return Measure(len(data), pages=len(PdfReader(BytesIO(data)).pages) or None)
