"""The server's resident memory, idle and with histories held."""

from collections.abc import Iterator

import psutil

from bench.measuring import Ratio, connection
from bench.speed import params_of
from bench.workloads import Workload
from turnfold_protocol import methods

_IDLE_BYTES = 100e6
_HELD = 20
_STEPS = 5


def footprint(workload: Workload, tenfold: Workload) -> Iterator[Ratio]:
    with connection() as server:
        process = psutil.Process(server.process.pid)
        idle = process.memory_info().rss
        for number in range(_HELD):
            for history in workload.histories(_STEPS):
                server.request(methods.PROCESS.name, params_of(history, workload.limit, str(number)))
        held = process.memory_info().rss
    allowed = _IDLE_BYTES + 5 * _HELD * workload.size
    yield Ratio("Memory when idle, against 100 MB", idle, _IDLE_BYTES, 1, "MB")
    yield Ratio(f"Memory with {_HELD} histories, against 100 MB and five times their size", held, allowed, 1, "MB")
    yield Ratio("Memory for one history at ten times the length", _growth(tenfold), _growth(workload), 15, "MB")


def _growth(workload: Workload) -> float:
    with connection() as server:
        process = psutil.Process(server.process.pid)
        idle = process.memory_info().rss
        server.request(methods.PROCESS.name, params_of(workload.histories(1)[0], workload.limit))
        return process.memory_info().rss - idle
