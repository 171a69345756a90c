"""The calls that use each feature once or more. Every interface is given the same."""

from collections.abc import Iterator
from typing import NamedTuple

from bench.measuring import client
from bench.workloads import FORMAT, Workload
from turnfold_engine.base.parts import Json
from turnfold_protocol import methods
from turnfold_protocol.methods import Method

KEY = "bench"
LIMIT = 64_000  # A history of 0.3 MB is pruned in this window.
START, FIRST_PLAN, STORED_PLAN, STEP = "Start", "First plan", "New server, stored plan", "Step"
FIRST_SEARCH, SEARCH, RECALL = "First search", "Search", "Recall"
STATUS, EXPLAIN, LIST, DELETE = "Status", "Explain", "List", "Delete"

_STEPS = 7
_QUERY = "error"

Timings = Iterator[tuple[str, float]]  # a feature, and the seconds that one use of it took


class Call(NamedTuple):
    feature: str
    method: Method
    own: Json = {}  # noqa: RUF012 (the params that are not the conversation's)
    history: list[Json] | None = None

    @property
    def params(self) -> Json:
        """On the wire, but for the history."""
        taken = self.method.params.__struct_encode_fields__
        settings = {"sessionKey": KEY, "format": FORMAT, "contextLimit": LIMIT}
        return {name: value for name, value in settings.items() if name in taken} | self.own

    @property
    def whole_params(self) -> Json:
        return self.params if self.history is None else self.params | {"messages": self.history}


def script(workload: Workload) -> list[list[Call]]:
    """The calls for one server, and then for another on the same store. A workload with nothing to recall has none."""
    first, *later = workload.histories(2 * _STEPS + 1)
    last = later[-1]
    with client() as started:
        session = started.session(KEY, format=FORMAT, context_limit=LIMIT)
        session.process(first)
        if not (hits := session.search(_QUERY).hits):
            return []
    return [
        [
            Call(FIRST_PLAN, methods.PROCESS, history=first),
            *(Call(STEP, methods.PROCESS, history=history) for history in later[:_STEPS]),
        ],
        [
            Call(STORED_PLAN, methods.PROCESS, history=later[_STEPS - 1]),
            *(Call("Kernel turn", methods.PROCESS_TURN, history=history) for history in later[_STEPS:]),
            Call("`context_status`", methods.CALL_TOOL, {"name": "context_status"}),
            Call("Preview of a plan", methods.PLAN, {"force": True}, last),
            Call("Replay", methods.REPLAY, history=last),
            Call(FIRST_SEARCH, methods.SEARCH, {"query": _QUERY}),
            Call(SEARCH, methods.SEARCH, {"query": _QUERY}),
            Call(RECALL, methods.RECALL, {"handle": hits[0].handle}),
            Call(STATUS, methods.STATUS),
            Call(EXPLAIN, methods.EXPLAIN),
            Call(LIST, methods.LIST),
            Call("Handover", methods.HANDOVER, history=last),
            Call(DELETE, methods.DELETE),
        ],
    ]
