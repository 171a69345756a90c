"""The delay that a host feels, as ratios to the peers' in the same run."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

import msgspec

import turnfold
from bench.interfaces import from_node
from bench.measuring import Ratio, after_first, client, connection, medians, seconds, timed
from bench.peers import LangChain, cliff_compaction
from bench.workloads import FORMAT, Workload
from turnfold_engine.base.parts import Json
from turnfold_protocol import methods

_SMALL_LIMIT = 64_000  # A log needs enough plans in this window to give a median.
_THIRD = 1 / 3
_STEPS = 41
_REPEATS = 5
_SPAWNS = 9


def delays(workload: Workload, tenfold: Workload) -> Iterator[Ratio]:
    for measure in (_first_calls, _later_plans, _steps, _kernel_turns):
        yield from measure(workload, tenfold)


def start_up() -> Ratio:
    def spawns() -> Iterator[float]:
        for _ in range(_SPAWNS):
            spawning = connection()
            elapsed = seconds(spawning.__enter__)
            spawning.__exit__(None, None, None)
            yield elapsed

    importing = partial(subprocess.run, [sys.executable, "-c", "import pygls.server"], check=True)
    ours, theirs = medians(spawns(), (seconds(importing) for _ in range(_SPAWNS)))
    return Ratio("Spawn to `initialize`, against importing `pygls.server`", ours, theirs, 1.3)


def _first_calls(workload: Workload, tenfold: Workload) -> Iterator[Ratio]:
    (history,), (longer,) = workload.histories(1), tenfold.histories(1)
    limit = workload.limit
    with tempfile.TemporaryDirectory() as planned:
        _first_call(history, limit, planned)
        cliff, first, stored = medians(
            (seconds(partial(cliff_compaction(limit), history)) for _ in range(_REPEATS)),
            (_first_call(history, limit) for _ in range(_REPEATS)),
            (_first_call(history, limit, planned) for _ in range(_REPEATS)),
        )
    yield Ratio("First plan, against CliffCompaction's first call", first, cliff, 3)
    yield Ratio("New server with the plan stored, against CliffCompaction's first call", stored, cliff, 1.5)
    yield Ratio("First plan at ten times the length, one run", _first_call(longer, limit), first, 15)


def _first_call(history: list[Json], limit: int, state_dir: str | None = None) -> float:
    """In a new server, whose state folder is empty unless one is given."""
    with connection(state_dir) as server:
        return seconds(partial(server.request, methods.PROCESS.name, params_of(history, limit)))


def _later_plans(workload: Workload, tenfold: Workload) -> Iterator[Ratio]:
    """Both go through the same steps, those of the workload's second half."""
    steps = sum(message["role"] == "assistant" for message in workload.messages) // 2

    def plans(session: turnfold.Session, of: Workload) -> Iterator[float]:
        first, *later = of.histories(steps)
        session.process(first)
        for history in later:
            view, elapsed = timed(partial(session.process, history))
            if view.outcome == "planned":
                yield elapsed

    with _session(_SMALL_LIMIT) as one, _session(_SMALL_LIMIT) as other:
        times = medians(plans(one, tenfold), plans(other, workload))
    if times:  # A short log may need no later plan.
        yield Ratio(f"A later plan at ten times the length, window {_SMALL_LIMIT:,}", times[0], times[1], 1.5)


def _steps(workload: Workload, tenfold: Workload) -> Iterator[Ratio]:
    histories, limit, goal = workload.histories(_STEPS), workload.limit, _THIRD if workload.is_large else 1
    with _session(limit) as appending, _session(limit, append_only=False) as comparing, _session(limit) as longer:
        langchain, step, parsing, compared, long = medians(
            after_first(LangChain(workload.messages, limit).edited, map(len, histories)),
            after_first(appending.process, histories),
            after_first(json.loads, [msgspec.json.encode(workload.messages)] * _STEPS),
            after_first(comparing.process, histories),
            after_first(longer.process, tenfold.histories(_STEPS)),
        )
    yield Ratio("One step, against LangChain", step, langchain, goal)
    yield Ratio("One step, history compared first, against LangChain", compared, langchain, goal)
    yield Ratio("One step, against `json.loads` of the history", step, parsing, 0.5)
    yield Ratio("One step at ten times the length", long, step, 1.5)
    yield Ratio(
        "One step from TypeScript, copied history, against LangChain", _from_node(histories, limit), langchain, 1
    )

    with connection() as server:  # From the host's objects to the view's, with no `base`.
        whole, cliff = medians(
            after_first(partial(server.request, methods.PROCESS.name), (params_of(each, limit) for each in histories)),
            after_first(cliff_compaction(limit), histories),
        )
    yield Ratio("Whole history again, against CliffCompaction", whole, cliff, 0.5)


def _kernel_turns(workload: Workload, tenfold: Workload) -> Iterator[Ratio]:
    with _session(workload.limit) as one, _session(workload.limit) as other:
        long, short = medians(
            after_first(one.process_turn, tenfold.histories(_STEPS)),
            after_first(other.process_turn, workload.histories(_STEPS)),
        )
    yield Ratio("A kernel turn at ten times the length", long, short, 1.5)


@contextmanager
def _session(limit: int, *, append_only: bool = True) -> Iterator[turnfold.Session]:
    with client() as started:
        yield started.session("bench", format=FORMAT, context_limit=limit, append_only=append_only)


def _from_node(histories: list[list[Json]], limit: int) -> float:
    params = {"sessionKey": "bench", "format": FORMAT, "contextLimit": limit}
    with tempfile.TemporaryDirectory() as folder:
        _start, _first, *steps = from_node(folder, [(methods.PROCESS.name, params, each) for each in histories])
    return median(steps)


def params_of(history: list[Json], limit: int, key: str = "bench") -> Json:
    return {"sessionKey": key, "format": FORMAT, "contextLimit": limit, "messages": history}
