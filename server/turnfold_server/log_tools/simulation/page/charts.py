"""The geometry of the size charts. Every position is a percentage, from the left or from the top."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from turnfold_server.log_tools.simulation.results import LogResult, RunName
from turnfold_server.log_tools.simulation.wording import rounded

_HEADROOM = 1.12
_CLOSE_UP_FROM = 1.6  # a history this many times the window leaves the views too flat to read
_MOST_TICKS = 5


class Tick(NamedTuple):
    position: float
    label: str


class Chart(NamedTuple):
    title: str
    room: float
    lines: dict[RunName, str]  # SVG points
    token_ticks: list[Tick]
    request_ticks: list[Tick]


def charts_of(log: LogResult, room: int) -> list[Chart]:
    whole = max(room, *(run.figures.peak_tokens for run in log.runs.values()))
    if whole < _CLOSE_UP_FROM * room:
        return [_chart("Tokens sent at each request", log, room, whole)]
    views = max(room, *(run.figures.peak_tokens for name, run in log.runs.items() if name not in ("host", "unpruned")))
    return [_chart("Tokens sent at each request", log, room, whole), _chart("Close-up of the window", log, room, views)]


def _chart(title: str, log: LogResult, room: int, tallest: int) -> Chart:
    top, requests = tallest * _HEADROOM, len(log.history_lengths)
    last = max(1, requests - 1)
    return Chart(
        title=title,
        room=_height(room, top),
        lines={name: _points(run.sizes, top) for name, run in log.runs.items()},
        token_ticks=[Tick(_height(tokens, top), rounded(tokens)) for tokens in _round_numbers(int(top))],
        request_ticks=[
            Tick(round(100 * (number - 1) / last, 2), f"{number:,}")
            for number in dict.fromkeys(max(1, number) for number in _round_numbers(requests))
        ],
    )


def _points(sizes: Sequence[int], top: float) -> str:
    sizes = [*sizes, *sizes] if len(sizes) == 1 else sizes  # one point would draw nothing
    return " ".join(f"{100 * at / (len(sizes) - 1):.2f},{_height(size, top)}" for at, size in enumerate(sizes))


def _height(tokens: int, top: float) -> float:
    return round(100 - 100 * tokens / top, 2)


def _round_numbers(most: int) -> range:
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return range(0, most + 1, next(step for step in steps if step * _MOST_TICKS >= most))
