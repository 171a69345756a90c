"""Clocks, throwaway servers, and the rows of a report."""

import gc
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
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
        return (
            f"| {self.name} | {ours} | {theirs} | {ratio:.2f} | {self.goal} | {'yes' if ratio <= self.goal else 'NO'} |"
        )


RATIO_HEADING = "| Measure | Turnfold | Against | Ratio | Goal | Met |\n|---|--:|--:|--:|--:|---|"


def seconds(work: Callable[[], object]) -> float:
    """With this process's collector off, as `timeit` has it: its pauses come from the workloads that it holds."""
    gc.disable()
    start = time.perf_counter()
    work()
    elapsed = time.perf_counter() - start
    gc.enable()
    return elapsed


def median_after_first(work: Callable[[T], object], inputs: Iterable[T]) -> float:
    _, *times = (seconds(partial(work, each)) for each in inputs)
    return median(times)


@contextmanager
def client() -> Iterator[turnfold.Client]:
    with tempfile.TemporaryDirectory() as folder, turnfold.Client(state_dir=folder, tokenizer="estimate") as started:
        started.start()
        yield started


@contextmanager
def connection() -> Iterator[turnfold.Connection]:
    with (
        tempfile.TemporaryDirectory() as folder,
        turnfold.Connection(options={"stateDir": folder, "tokenizer": "estimate"}) as started,
    ):
        yield started
