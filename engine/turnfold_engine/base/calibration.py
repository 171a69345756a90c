"""Learns, from the usage that a provider reports, how its count relates to Turnfold's."""

from statistics import fmean
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

_SAMPLES = 16
_MOST_SLOPE = 4.0
_PRIOR_SPREAD = 300  # samples closer together than this many tokens say little about the slope
_LIKELY_OFFSET = 0.25  # of the room: what a single sample may put down to an undeclared system prompt


class Scale(NamedTuple):
    """From Turnfold's count to the provider's."""

    offset: float = 0
    slope: float = 1

    def real(self, count: float) -> int:
        return round(self.offset + self.slope * count)

    def count(self, real: float) -> int:
        return int((real - self.offset) / self.slope)


class Calibration(Struct, frozen=True, omit_defaults=True):
    basis: tuple[str, str | None] | None = None  # the tokenizer and model that the rest is true of
    samples: tuple[tuple[int, int], ...] = ()  # Turnfold's count, and the provider's less the declared overhead
    last_figure: int = 0
    ceiling: tuple[int, int] | None = None  # a context limit, and the most that its provider has shown it will take

    def on(self, tokenizer: str, model: str | None) -> "Calibration":
        if self.basis == (tokenizer, model):
            return self
        return Calibration((tokenizer, model), last_figure=self.last_figure)

    def with_sample(self, count: int, figure: int, overhead: int) -> "Calibration":
        others = tuple(sample for sample in self.samples if sample[0] != count)
        samples = (*others, (count, figure - overhead))[-_SAMPLES:]
        ceiling = self.ceiling if self.ceiling and count <= self.ceiling[1] else None  # or it took a larger view
        return replace(self, samples=samples, last_figure=figure, ceiling=ceiling)

    def scale(self, room: int, overhead: int) -> Scale:
        """A line through the latest sample, which is a floor. It never goes below Turnfold's own count."""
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
