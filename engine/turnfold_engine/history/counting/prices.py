"""What an attachment costs in tokens, by each provider's sizing rule."""

from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from math import ceil, isqrt
from typing import NamedTuple

from turnfold_engine.base.parts import Media, Part
from turnfold_engine.history.counting.media import Measure, content
from turnfold_protocol.settings import ImageRule


class _Pixels(NamedTuple):
    long: int
    short: int

    def within(self, long: int) -> "_Pixels":
        """Scale down, keeping the proportions, until the long side is at most `long`."""
        return self if self.long <= long else _Pixels(long, max(1, round(self.short * long / self.long)))

    def squares(self, side: int) -> int:
        return ceil(self.long / side) * ceil(self.short / side)


def _claude(pixels: _Pixels, *, side: int, budget: int) -> int:
    """28 px patches, at the largest size that is within both limits."""

    def patches(long: int) -> int:
        return pixels.within(long).squares(28)

    return patches(bisect_right(range(1, side + 1), budget, key=patches))


def _gpt_patches(pixels: _Pixels, *, side: int, budget: int) -> int:
    """32 px patches at 1.2 tokens each. An image over budget shrinks until one side is a whole number of them."""
    long, short = pixels = pixels.within(side)
    patches = pixels.squares(32)
    if patches > budget:
        columns, rows = isqrt(budget * long // short), isqrt(budget * short // long)
        patches = min(columns * ceil(columns * short / long), rows * ceil(rows * long / short))
    return ceil(patches * 6 / 5)


def _gpt_tiles(pixels: _Pixels, *, base: int, tile: int) -> int:
    pixels = pixels.within(2048)
    return base + tile * pixels.within(pixels.long * 768 // pixels.short).squares(512)


def _gemini_tiles(pixels: _Pixels) -> int:
    if pixels.long <= 384:
        return 258
    # Without a minimum tile size, a thin strip would cost more than a context window holds.
    return 258 * pixels.squares(max(256, pixels.short * 2 // 3))


_Cost = int | Callable[[_Pixels], int]  # flat, or by size
_ByDetail = dict[str, _Cost]  # "" is the default

_GPT_LOW = partial(_gpt_patches, side=512, budget=256)
_GPT_HIGH = partial(_gpt_patches, side=2048, budget=2500)
_GPT_ORIGINAL = partial(_gpt_patches, side=6000, budget=10_000)
_GPT_UNSHRUNK = partial(_gpt_patches, side=65_535, budget=30_000)  # a larger image is refused

_IMAGES: dict[ImageRule, _ByDetail] = {
    "claude": {"": partial(_claude, side=1568, budget=1568)},
    "claude-4.7": {"": partial(_claude, side=2576, budget=4784)},
    "gpt-4o": {"": partial(_gpt_tiles, base=85, tile=170), "low": 85},
    "gpt-5": {"": partial(_gpt_tiles, base=70, tile=140), "low": 70},
    "gpt-5.2": {"": _GPT_HIGH, "low": _GPT_LOW, "original": _GPT_ORIGINAL},
    "gpt-5.5": {"": _GPT_ORIGINAL, "low": _GPT_LOW, "high": _GPT_HIGH},
    "gpt-5.6": {"": _GPT_UNSHRUNK, "low": _GPT_LOW, "high": _GPT_HIGH},
    "gemini-2.5": {"": _gemini_tiles},
    "gemini-3": {"": 1120, "low": 280, "medium": 560, "ultra": 2240, "ultra_high": 2240},
}

# A PDF page costs its picture plus its text. The picture is priced as an image, except under these rules.
_PAGES: dict[ImageRule, _ByDetail] = {
    "gemini-2.5": {"": 256},
    "gemini-3": {"": 560, "low": 280, "high": 1120},
}
# No provider says at what size it draws a page. This is US Letter at 150 dpi.
_PAGE_PIXELS = _Pixels(1650, 1275)
# Extracting the text is too slow for the request path. Anthropic gives 1,500 to 3,000 tokens a page.
_PAGE_TEXT = 2250
UNPRICED_TOKENS = 1600
# These are for a second of sound. Where its length is not known, it is taken to be compressed at 64 kbit/s.
_AUDIO_TOKENS, _GEMINI_AUDIO_TOKENS = 10, 32
_AUDIO_BYTES_PER_SECOND = 8000
# Base64 takes four characters for three bytes, and a token is a little under four bytes.
_CIPHERTEXT_CHARS_PER_TOKEN = 5


def price(media: Media, size: Measure, rule: ImageRule, count: Callable[[str], int]) -> int | None:
    """The attachment's tokens. None if its type has no rule, or the rule needs a size that is not known."""
    if size.pages:
        cost = _at_detail(_PAGES.get(rule, _IMAGES[rule]), media)
        return size.pages * (_PAGE_TEXT + _tokens(cost, _PAGE_PIXELS))
    cost = _at_detail(_IMAGES[rule], media)
    if size.width and size.height:
        return _tokens(cost, _Pixels(max(size.width, size.height), min(size.width, size.height)))
    if media.media_type.startswith("image/") and isinstance(cost, int):
        return cost
    if media.media_type.startswith("text/") and (data := content(media)) is not None:
        return count(data.decode(errors="replace"))
    return None


def rough_price(media: Media, size: Measure, rule: ImageRule) -> int:
    """What is counted for an attachment with no `price`: a full-size image, or more for a long recording."""
    seconds = (size.seconds or size.bytes / _AUDIO_BYTES_PER_SECOND) if media.media_type.startswith("audio/") else 0
    return max(UNPRICED_TOKENS, ceil(seconds * (_GEMINI_AUDIO_TOKENS if rule.startswith("gemini") else _AUDIO_TOKENS)))


def ciphertext_tokens(part: Part) -> int:
    return part.ciphertext // _CIPHERTEXT_CHARS_PER_TOKEN


def _at_detail(costs: _ByDetail, media: Media) -> _Cost:
    detail = (media.detail or "").lower().removeprefix("media_resolution_")  # as Gemini spells it
    return costs.get(detail, costs[""])


def _tokens(cost: _Cost, pixels: _Pixels) -> int:
    return cost if isinstance(cost, int) else cost(pixels)
