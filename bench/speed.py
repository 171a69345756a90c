"""The delay that a host feels, as ratios to the peers' in the same run."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import msgspec

from bench.measuring import Ratio, client, connection, median_after_first, seconds
from bench.peers import LangChain, cliff_compaction
from bench.workloads import FORMAT, Workload
from turnfold_engine.base.parts import Json
from turnfold_protocol import methods

LIMIT = 200_000
_STEPS = 41
_REPEATS = 5
_SPAWNS = 15
_NODE_SCRIPT = Path(__file__).parent.parent / "clients/typescript/bench/step.mjs"


def delays(workload: Workload, tenfold: Workload) -> Iterator[Ratio]:
    langchain = median_after_first(LangChain(workload.messages, LIMIT).edited, map(len, workload.histories(_STEPS)))
    parsing = median_after_first(json.loads, [msgspec.json.encode(workload.messages)] * _STEPS)
    step = _one_step(workload, append_only=True)
    yield Ratio("One step, against LangChain", step, langchain, 0.25)
    yield Ratio("One step, against `json.loads` of the history", step, parsing, 0.5)
    yield Ratio("One step, history compared first, against LangChain", _one_step(workload), langchain, 0.25)
    yield Ratio("One step at ten times the length", _one_step(tenfold, append_only=True), step, 1.5)
    yield Ratio("One step from TypeScript, copied history, against LangChain", _from_node(workload), langchain, 1)

    cliff = median_after_first(cliff_compaction(LIMIT), workload.histories(_STEPS))
    yield Ratio("Whole history again, against CliffCompaction", _whole_again(workload), cliff, 0.5)

    first, (history,) = _first_plan(workload), workload.histories(1)
    cliff = median(seconds(partial(cliff_compaction(LIMIT), history)) for _ in range(_REPEATS))
    yield Ratio("First plan, against CliffCompaction's first call", first, cliff, 2)
    yield Ratio("First plan at ten times the length", _first_plan(tenfold), first, 15)


def start_up() -> Ratio:
    """The two take turns, so that both meet the same load."""
    ours, theirs = [], []
    for _ in range(_SPAWNS):
        spawning = connection()
        ours.append(seconds(spawning.__enter__))
        spawning.__exit__(None, None, None)
        theirs.append(seconds(partial(subprocess.run, [sys.executable, "-c", "import pygls.server"], check=True)))
    return Ratio("Spawn to `initialize`, against importing `pygls.server`", median(ours), median(theirs), 1.3)


def _one_step(workload: Workload, *, append_only: bool = False) -> float:
    with client() as started:
        session = started.session("bench", format=FORMAT, context_limit=LIMIT, append_only=append_only)
        return median_after_first(session.process, workload.histories(_STEPS))


def _from_node(workload: Workload) -> float:
    steps = [len(history) for history in workload.histories(_STEPS)]
    with tempfile.TemporaryDirectory() as folder:
        task = Path(folder) / "task.json"
        body = {"format": FORMAT, "messages": workload.messages, "contextLimit": LIMIT, "steps": steps}
        task.write_bytes(msgspec.json.encode(body))
        answer = subprocess.run(["node", _NODE_SCRIPT, task], stdout=subprocess.PIPE, check=True).stdout
    return median(msgspec.json.decode(answer, type=dict[str, list[float]])["seconds"])


def params_of(history: list[Json], key: str = "bench") -> Json:
    return {"sessionKey": key, "format": FORMAT, "contextLimit": LIMIT, "messages": history}


def _whole_again(workload: Workload) -> float:
    """From the host's objects to the view's, with no `base`."""
    with connection() as server:
        requests = (params_of(history) for history in workload.histories(_STEPS))
        return median_after_first(partial(server.request, methods.PROCESS.name), requests)


def _first_plan(workload: Workload) -> float:
    """Each time in a new server, with an empty state folder."""
    params, times = params_of(workload.histories(1)[0]), []
    for _ in range(_REPEATS):
        with connection() as server:
            times.append(seconds(partial(server.request, methods.PROCESS.name, params)))
    return median(times)
