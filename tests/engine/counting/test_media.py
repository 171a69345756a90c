import base64
import io
import random
import struct
import zlib

import pytest
from PIL import Image
from pypdf import PdfWriter

from turnfold_engine.base.parts import Media
from turnfold_engine.history.counting.media import Measure, content, measure


def inline(data, media_type="application/octet-stream"):
    return Media(media_type, base64.b64encode(data).decode())


def image(kind):
    file = io.BytesIO()
    Image.new("RGB", (64, 48)).save(file, kind)
    return file.getvalue()


def pdf(pages):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(612, 792)
    writer.write(file)
    return file.getvalue()


def png_declaring(width, height):
    data = image("PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_image_is_known_by_its_bytes(kind):
    data = image(kind)
    assert measure(inline(data, "application/pdf")) == Measure(len(data), 64, 48)


def test_a_pdf_has_pages():
    data = pdf(3)
    assert measure(inline(data)) == Measure(len(data), pages=3)


@pytest.mark.parametrize(("side", "measured"), [(10_000, 10_000), (2**31 - 1, None)])
def test_huge_declared_dimensions(side, measured, recwarn):
    data = png_declaring(side, side)
    assert measure(inline(data)) == Measure(len(data), measured, measured)
    assert not recwarn


@pytest.mark.parametrize("data", [b"plain text", b"%PDF-1.7 and no more", image("PNG")[:20], pdf(0)], ids=range(4))
def test_anything_else_has_only_a_length(data):
    assert measure(inline(data, "image/png")) == Measure(len(data))


@pytest.mark.parametrize("intact", [*map(image, ["PNG", "JPEG", "GIF", "WEBP"]), pdf(2)], ids=range(5))
def test_damage_neither_raises_nor_warns(intact, recwarn):
    chance = random.Random(1)
    for _ in range(100):
        data = bytearray(intact[: chance.choice([len(intact), chance.randrange(1, len(intact))])])
        data[chance.randrange(len(data))] = chance.randrange(256)
        assert measure(inline(data)).bytes == len(data)
    assert not recwarn


@pytest.mark.parametrize("data", ["+/8A/w==", "-_8A_w==", "+/8A/w", "+/8A\r\n/w==\n"])
def test_every_spelling_of_base64(data):
    assert content(Media("image/png", data)) == b"\xfb\xff\x00\xff"


@pytest.mark.parametrize(
    "media", [Media("image/png", url="file-1"), *(Media("image/png", data) for data in ["no!", "abcde", "图片"])]
)
def test_without_readable_bytes(media):
    assert content(media) is None
    assert measure(media) == Measure(0)
