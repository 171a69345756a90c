"""The time of each feature through each interface, as a table."""

import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from pathlib import Path
from statistics import median

import msgspec

import turnfold
from bench import commands, gateway
from bench.features import KEY, LIMIT, START, Call, Timings, script
from bench.measuring import seconds, timed
from bench.workloads import FORMAT, Workload
from turnfold_protocol import methods

Interface = Callable[[str, Sequence[Call]], Timings]  # It is given a state folder, and starts one server on it.

_ROUNDS = 3
_NODE_SCRIPT = Path(__file__).parents[2] / "clients/typescript/bench/calls.mjs"


def table(workloads: Sequence[Workload]) -> Iterator[str]:
    """For the smallest workload that is pruned, and the largest. The interfaces take turns, to meet the same load."""
    waiting = sorted(workloads, key=attrgetter("size"))
    chosen = [*_first_usable(waiting[:-1]), *_first_usable(waiting[-1:])]
    if not chosen:
        yield f"No log is long enough to time each feature in a window of {LIMIT:,}."
        return
    sizes = " / ".join(f"{each.name} ({each.size / 1e6:.1f} MB)" for each, _ in chosen)
    yield f"Each feature through each interface, window {LIMIT:,}: {sizes}\n"
    times: dict[str, dict[tuple[str, int], list[float]]] = defaultdict(lambda: defaultdict(list))
    for number, (_, servers) in enumerate(chosen):
        for name, interface in [*_INTERFACES.items()] * _ROUNDS:
            with tempfile.TemporaryDirectory() as folder:
                for feature, elapsed in (timing for calls in servers for timing in interface(folder, calls)):
                    times[feature][name, number].append(elapsed)
    yield f"| Milliseconds | {' | '.join(_INTERFACES)} |\n|---|{'--:|' * len(_INTERFACES)}"
    for feature, runs in times.items():
        cells = ([runs[name, number] for number in range(len(chosen))] for name in _INTERFACES)
        yield f"| {feature} | {' | '.join('/'.join(_shown(each) for each in cell if each) for cell in cells)} |"


def _first_usable(workloads: Iterable[Workload]) -> Iterator[tuple[Workload, list[list[Call]]]]:
    return islice(((each, servers) for each in workloads if (servers := script(each))), 1)


def _shown(runs: list[float]) -> str:
    milliseconds = 1e3 * median(runs)
    return f"{milliseconds:,.{int(milliseconds < 10)}f}"


def _stdio(folder: str, calls: Sequence[Call]) -> Timings:
    """The plainest host, which sends the whole history each time."""
    server, elapsed = timed(partial(turnfold.Connection, options={"stateDir": folder, "tokenizer": "estimate"}))
    with server:
        yield START, elapsed
        for call in calls:
            yield call.feature, seconds(partial(server.request, call.method.name, call.whole_params))


def _python(folder: str, calls: Sequence[Call], *, in_process: bool = False) -> Timings:
    with turnfold.Client(state_dir=folder, tokenizer="estimate", in_process=in_process) as client:
        yield START, seconds(client.start)
        session = client.session(KEY, format=FORMAT, context_limit=LIMIT)
        for call in calls:
            name = re.sub("[A-Z]", r"_\g<0>", call.method.name.partition("/")[2]).lower()
            method = getattr(client if call.method is methods.LIST else session, name)
            yield call.feature, seconds(partial(method, *filter(None, [call.history]), **call.own))


def _typescript(folder: str, calls: Sequence[Call]) -> Timings:
    elapsed = from_node(folder, [(call.method.name, call.params, call.history) for call in calls])
    return zip([START, *(call.feature for call in calls)], elapsed, strict=True)


def from_node(folder: str, calls: Sequence[tuple[str, object, Sequence[object] | None]]) -> list[float]:
    """The seconds for the start, and for each method with its params and history. Each history begins the longest."""
    task = {
        "stateDir": folder,
        "messages": max((history or () for _, _, history in calls), key=len),
        "calls": [(method, params, history and len(history)) for method, params, history in calls],
    }
    done = subprocess.run(["node", _NODE_SCRIPT], input=msgspec.json.encode(task), stdout=subprocess.PIPE, check=True)
    return msgspec.json.decode(done.stdout, type=list[float])


_INTERFACES: dict[str, Interface] = {
    "stdio": _stdio,
    "Python": _python,
    "TypeScript": _typescript,
    "In process": partial(_python, in_process=True),
    "Gateway": gateway.timings,
    "Plugin": commands.plugin_timings,
    "Command": commands.timings,
}
