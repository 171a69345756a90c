"""Tracks what each new plan does to each message: keeps, shortens, summarises or removes it."""

from collections.abc import Iterator

from turnfold_engine.base.plan import DROP, Plan
from turnfold_engine.history.history import History
from turnfold_server.log_tools.simulation.results import Change, MessageState


class MessageStates:
    def __init__(self, history: History) -> None:
        self._history = history
        self._current: dict[int, MessageState] = {}
        self.changes: list[Change] = []

    def update(self, plan: Plan, request: int) -> None:
        for index, state in enumerate(_states_under(plan, self._history)):
            if state != self._current.get(index, "kept"):
                self._current[index] = state
                self.changes.append(Change(index, request, state))


def _states_under(plan: Plan, history: History) -> Iterator[MessageState]:
    folded = {at for note in plan.notes if note.is_fold for at in range(note.start, note.end)}
    for index in range(plan.length):
        positions = range(history.starts[index], history.starts[index + 1])
        edits = [plan.edits.get(at) for at in positions]
        if all(edit == DROP for edit in edits):
            yield "removed" if folded.isdisjoint(positions) else "summarized"
        else:
            yield "kept" if all(edit is None for edit in edits) else "shortened"
