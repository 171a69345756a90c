"""Least squares on relative error, with bounds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy
from scipy.optimize import lsq_linear

_ROUNDS = 6


class Sample(NamedTuple):
    counts: Mapping[int, int]  # how often it uses each of the entries that are being fitted
    rest: float  # what it costs apart from those
    wanted: float
    low_weight: float = 1.5  # how many times worse it is to count too few than too many
    weight: float = 1.0


def solve(samples: Sequence[Sample], present: Sequence[int], pull: float, most: int) -> list[int]:
    """Costs from 0 to `most`. `pull` holds each to its present value, which decides where the samples say little."""
    counts = numpy.zeros((len(samples), len(present)))
    for row, sample in zip(counts, samples, strict=True):
        row[list(sample.counts)] = list(sample.counts.values())
    rest, wanted, low_weight, weight = numpy.array([sample[1:] for sample in samples]).T
    counts, goal = counts / wanted[:, None], 1 - rest / wanted
    costs = start = numpy.array(present, dtype=float)
    for _ in range(_ROUNDS):  # which samples are too low depends on the answer
        weighted = counts.T * weight * numpy.where(counts @ costs < goal, low_weight, 1)
        factor = numpy.linalg.cholesky(weighted @ counts + pull * numpy.eye(len(present)))
        target = numpy.linalg.solve(factor, weighted @ goal + pull * start)
        costs = lsq_linear(factor.T, target, bounds=(0, most), method="bvls").x
    return [round(float(cost)) for cost in costs]
