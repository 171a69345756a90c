"""Tells a frozen server from a busy one.

A server answers a ping while it plans or waits for a summary, so one that does not, and uses no processor time either,
is frozen. Silence is counted in ticks and not by the clock, so a host that was itself suspended blames nobody.
"""

import math
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from time import monotonic
from typing import Any, Protocol

_TICK_SECONDS = 0.25
_LEAST_WORK_SECONDS = 0.015
_BUSY_FACTOR = 10  # a server that keeps the processor busy may be silent this many times as long


class Watched(Protocol):
    def is_silent_since(self, moment: float) -> bool: ...

    def ping(self) -> None: ...

    def processor_seconds(self) -> float: ...

    def abandon(self, reason: str) -> None: ...


def wait_for(futures: Sequence[Future[Any]], server: Watched, timeout: float | None, patience: float | None) -> None:
    """Waits for the first of the futures. After `patience` seconds of silence it abandons the server."""
    if patience is None:
        _is_any_done(futures, timeout)
        return
    ticks, silent_ticks, worked = max(math.ceil(patience / _TICK_SECONDS), 2), 0, 0.0
    listened = monotonic()
    deadline = math.inf if timeout is None else listened + timeout
    while (now := monotonic()) < deadline:
        if _is_any_done(futures, min(_TICK_SECONDS, deadline - now)):
            return
        since, listened = listened, monotonic()  # no gap between ticks: a ping's answer comes at once
        silent_ticks = silent_ticks + 1 if server.is_silent_since(since) else 0
        if silent_ticks == math.ceil(ticks / 3):
            server.ping()
            worked = server.processor_seconds()
        elif silent_ticks and silent_ticks % ticks == 0:
            before, worked = worked, server.processor_seconds()
            if worked - before < _LEAST_WORK_SECONDS or silent_ticks >= _BUSY_FACTOR * ticks:
                server.abandon("The server froze, and was stopped")


def _is_any_done(futures: Sequence[Future[Any]], timeout: float | None) -> bool:
    if len(futures) > 1:
        return bool(wait(futures, timeout, FIRST_COMPLETED).done)
    try:
        futures[0].exception(timeout)
    except TimeoutError:
        return False
    return True
