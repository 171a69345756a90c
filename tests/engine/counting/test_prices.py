import base64
from itertools import product
from typing import get_args

import pytest

from turnfold_engine.base.parts import Media
from turnfold_engine.history.counting.media import Measure
from turnfold_engine.history.counting.prices import price
from turnfold_protocol.settings import ImageRule

RULES = get_args(ImageRule)


def image_price(rule, width, height, detail=None):
    return price(Media("image/png", detail=detail), Measure(1, width, height), rule, len)


@pytest.mark.parametrize(
    ("rule", "width", "height", "detail", "tokens"),
    [
        ("claude", 1000, 1000, None, 1296),
        ("claude", 1920, 1080, None, 1560),
        ("claude", 3136, 56, None, 56),
        ("claude", 1000, 1000, "low", 1296),
        ("claude-4.7", 1920, 1080, None, 2691),
        ("claude-4.7", 3840, 2160, None, 4784),
        ("gpt-4o", 1024, 1024, None, 765),
        ("gpt-4o", 2048, 4096, "high", 85 + 6 * 170),
        ("gpt-4o", 100, 100, "auto", 85 + 170),
        ("gpt-4o", 1024, 1024, "low", 85),
        ("gpt-5", 1024, 1024, None, 70 + 4 * 140),
        ("gpt-5", 1024, 1024, "low", 70),
        ("gpt-5.2", 1024, 1024, "high", 1229),
        ("gpt-5.2", 2048, 2048, "high", 3000),
        ("gpt-5.2", 2048, 2048, "original", 4916),
        ("gpt-5.2", 2048, 2048, "low", 308),
        ("gpt-5.5", 2048, 2048, "high", 3000),
        ("gpt-5.5", 4096, 4096, None, 12_000),
        ("gpt-5.6", 4096, 4096, "auto", 19_661),
        ("gpt-5.6", 2048, 2048, "high", 3000),
        ("gemini-2.5", 384, 384, None, 258),
        ("gemini-2.5", 960, 540, None, 6 * 258),
        ("gemini-2.5", 1024, 1, None, 4 * 258),
        ("gemini-3", 960, 540, None, 1120),
        ("gemini-3", 960, 540, "low", 280),
        ("gemini-3", 960, 540, "MEDIA_RESOLUTION_MEDIUM", 560),
        ("gemini-3", 960, 540, "high", 1120),
        ("gemini-3", 960, 540, "MEDIA_RESOLUTION_ULTRA_HIGH", 2240),
    ],
)
def test_images(rule, width, height, detail, tokens):
    assert image_price(rule, width, height, detail) == tokens
    assert image_price(rule, height, width, detail) == tokens


@pytest.mark.parametrize(
    ("rule", "most"),
    [("claude", 1568), ("claude-4.7", 4784), ("gpt-4o", 1445), ("gpt-5.2", 3000), ("gpt-5.5", 12_000)],
)
def test_any_shape_is_within_the_budget(rule, most):
    for width, height in product([1, 29, 777, 1569, 2500, 8000, 100_000], repeat=2):
        assert 0 < image_price(rule, width, height) <= most


def test_an_image_of_unknown_size_has_only_a_flat_price():
    assert {rule for rule in RULES if image_price(rule, None, None)} == {"gemini-3"}
    assert image_price("gpt-4o", None, None, "low") == 85


@pytest.mark.parametrize(
    ("rule", "detail", "picture"),
    [("gemini-2.5", None, 256), ("gemini-3", None, 560), ("gemini-3", "low", 280), ("gpt-4o", None, 765)],
)
def test_a_page_costs_its_picture_and_its_text(rule, detail, picture):
    assert price(Media("application/pdf", detail=detail), Measure(1, pages=4), rule, len) == 4 * (picture + 2250)


@pytest.mark.parametrize("rule", RULES)
def test_a_text_file_costs_its_text(rule):
    media = Media("text/csv", base64.b64encode("größe,1".encode()).decode())
    assert price(media, Measure(9), rule, len) == 7


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "media", [Media("audio/wav", "AAAA"), Media("application/pdf", "AAAA"), Media("text/plain", url="file-1")]
)
def test_no_price_is_guessed(rule, media):
    assert price(media, Measure(3), rule, len) is None
