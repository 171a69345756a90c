"""Learns, from the usage that a provider reports, how its count relates to Turnfold's."""

from statistics import fmean
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

_SAMPLES = 16
_MOST_SLOPE = 4.0
_PRIOR_SPREAD = 300  # Samples closer together than this many tokens say little about the slope.
_LIKELY_OFFSET = 0.25  # One sample may put this share of the room down to an undeclared system prompt.


class Scale(NamedTuple):
    """Converts between Turnfold's count and the provider's real one."""

    offset: float = 0
    slope: float = 1

    def real(self, count: float) -> int:
        return round(self.offset + self.slope * count)

    def count(self, real: float) -> int:
        return int((real - self.offset) / self.slope)


class SizeLimits(Struct, frozen=True, omit_defaults=True):
    """The most that a provider takes in one request, apart from tokens."""

    bytes: int | None = None
    images: int | None = None


class Calibration(Struct, frozen=True, omit_defaults=True):
    basis: tuple[str, str | None] | None = None  # The rest holds only for this tokenizer and model.
    samples: tuple[tuple[int, int], ...] = ()  # Each is Turnfold's count, and the provider's less the overhead.
    last_figure: int = 0
    ceiling: tuple[int, int] | None = None  # A context limit, and the view that would fill the provider's window.
    size_limits: SizeLimits = SizeLimits()

    def on(self, tokenizer: str, model: str | None) -> "Calibration":
        """What can be trusted for this tokenizer and model."""
        basis = (tokenizer, model)
        return self if self.basis == basis else Calibration(basis, last_figure=self.last_figure)

    def most_plausible(self, count: int, context_limit: int, room: int, overhead: int) -> float:
        """The largest usage that can be true of a view. A figure above it is likely a sum over several requests."""
        if not self.samples:
            return max(context_limit, overhead + _MOST_SLOPE * count)
        expected = self.scale(room, overhead).real(count)
        return max(1.5 * expected, min(context_limit, 2 * expected + _LIKELY_OFFSET * room))

    def with_sample(self, count: int, figure: int, overhead: int) -> "Calibration":
        others = tuple(sample for sample in self.samples if sample[0] != count)
        samples = (*others, (count, figure - overhead))[-_SAMPLES:]
        ceiling = self.ceiling if self.ceiling and count <= self.ceiling[1] else None  # Or it took a larger view.
        return replace(self, samples=samples, last_figure=figure, ceiling=ceiling)

    def scale(self, room: int, overhead: int) -> Scale:
        """Fits a line through the latest sample. It never goes below Turnfold's own count."""
        count, real = self.samples[-1] if self.samples else (0, 0)
        if real <= count or not count:
            return Scale(overhead + max(0, real - count))
        prior = (real - min(real - count, _LIKELY_OFFSET * room)) / count
        mean_count, mean_real = (fmean(column) for column in zip(*self.samples, strict=True))
        covariance = sum((x - mean_count) * (y - mean_real) for x, y in self.samples)
        variance = sum((x - mean_count) ** 2 for x, _ in self.samples)
        fitted = (covariance + _PRIOR_SPREAD**2 * min(prior, _MOST_SLOPE)) / (variance + _PRIOR_SPREAD**2)
        slope = max(1.0, min(fitted, _MOST_SLOPE, real / count))
        return Scale(overhead + real - slope * count, slope)
