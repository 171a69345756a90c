"""Clocks, throwaway servers, and the rows of a report."""

import gc
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from statistics import median
from typing import NamedTuple, TypeVar

import turnfold

T = TypeVar("T")


class Ratio(NamedTuple):
    """Two measurements from one run."""

    name: str
    ours: float
    theirs: float
    goal: float
    unit: str = "ms"

    def __str__(self) -> str:
        ratio, scale = self.ours / self.theirs, 1e3 if self.unit == "ms" else 1e-6
        ours, theirs = (f"{value * scale:,.2f} {self.unit}" for value in (self.ours, self.theirs))
        verdict = "yes" if ratio <= self.goal else "NO"
        return f"| {self.name} | {ours} | {theirs} | {ratio:.2f} | {round(self.goal, 2)} | {verdict} |"


RATIO_HEADING = "| Measure | Turnfold | Against | Ratio | Goal | Met |\n|---|--:|--:|--:|--:|---|"


def seconds(work: Callable[[], object]) -> float:
    return timed(work)[1]


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """With this process's collector off, as `timeit` has it: its pauses come from the workloads that it holds."""
    gc.disable()
    start = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - start
    gc.enable()
    return result, elapsed


def after_first(work: Callable[[T], object], inputs: Iterable[T]) -> Iterator[float]:
    """The seconds for each input but the first, which only warms up."""
    return islice((seconds(partial(work, each)) for each in inputs), 1, None)


def medians(*series: Iterable[float]) -> list[float]:
    """The series take turns, a run each, so that all meet the same load. They end with the shortest."""
    rounds = list(zip(*series, strict=False))
    return [median(runs) for runs in zip(*rounds, strict=True)]


@contextmanager
def client() -> Iterator[turnfold.Client]:
    with tempfile.TemporaryDirectory() as folder, turnfold.Client(state_dir=folder, tokenizer="estimate") as started:
        started.start()
        yield started


@contextmanager
def connection(state_dir: str | None = None) -> Iterator[turnfold.Connection]:
    with (
        tempfile.TemporaryDirectory() as folder,
        turnfold.Connection(options={"stateDir": state_dir or folder, "tokenizer": "estimate"}) as started,
    ):
        yield started
