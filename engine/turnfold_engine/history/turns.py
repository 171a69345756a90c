"""Groups a history's parts into turns. `start`, `end`, `call` and `result` are positions."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple, TypeAlias

from turnfold_engine.base.parts import Kind, Part, Role

TurnRole: TypeAlias = Literal["system", "user", "step"]

# Each turn lists the calls still open, so a history full of abandoned calls needs a bound.
_MOST_OPEN_CALLS = 256


class Tool(NamedTuple):
    """The positions of a call and its result.

    The call is in an earlier step if the result came late. It is None for a tool that the provider reports as one
    item, and in a damaged history. The result is None if it has not come by the end of the step.
    """

    call: int | None
    result: int | None = None
    attachments: tuple[int, ...] = ()

    @property
    def positions(self) -> list[int]:
        call, result, attachments = self
        if call is not None and result is not None:
            return [call, result, *attachments]
        return [at for at in (call, result, *attachments) if at is not None]


class OpenCall(NamedTuple):
    position: int
    call_id: str
    pending: bool  # the provider lets the conversation go on while it runs


class Turn(NamedTuple):
    """A message from the user or the system, or a step: one answer and what its tools returned."""

    role: TurnRole
    start: int
    end: int
    tools: tuple[Tool, ...] = ()
    unpaired_ids: tuple[str, ...] = ()  # ids of the calls whose results are due before the user speaks
    open_calls: tuple[OpenCall, ...] = ()  # the calls up to its end that a later result may answer

    @property
    def positions(self) -> range:
        return range(self.start, self.end)


class _Step:
    def __init__(self, start: int, open_calls: Sequence[OpenCall]) -> None:
        self.start = self.end = start
        self.tools: list[Tool] = []
        self.waiting: dict[str, deque[tuple[int, OpenCall]]] = {}  # its unanswered calls, with their places in `tools`
        self.open_calls = {call.call_id: call for call in open_calls[-_MOST_OPEN_CALLS:]} if open_calls else {}
        self.callers: set[str] = set()  # ids of the running code that made its calls
        self.latest: int | None = None  # the tool answered last
        self.answered = self.replied = False

    def add(self, parts: Sequence[Part]) -> None:
        for at, part in enumerate(parts, self.end):
            if part.kind is Kind.CALL:
                call = OpenCall(at, part.call_id, part.pending)
                if (earlier := self.open_calls.get(call.call_id)) and not earlier.pending:
                    del self.open_calls[call.call_id]  # it was abandoned, and its id is being used again
                self.waiting.setdefault(part.call_id, deque()).append((len(self.tools), call))
                self.tools.append(Tool(at))
                self.callers.update(part.refers_to)
            elif part.kind is Kind.RESULT:
                self._answer(at, part)
            elif part.nested and self.latest is not None:
                tool = self.tools[self.latest]
                self.tools[self.latest] = tool._replace(attachments=(*tool.attachments, at))
            self.replied |= part.kind is Kind.REPLY
        self.end += len(parts)

    def _answer(self, position: int, result: Part) -> None:
        call: OpenCall | None
        if calls := self.waiting.get(result.call_id):
            self.latest, call = calls.popleft()
            self.tools[self.latest] = Tool(call.position, position)
        else:
            self.latest, call = len(self.tools), self.open_calls.pop(result.call_id, None)
            self.tools.append(Tool(call.position if call else None, position))
        if call and result.pending:
            self.open_calls[call.call_id] = call._replace(pending=True)
        self.answered |= not result.hosted

    def continues_with(self, role: Role, parts: Sequence[Part]) -> bool:
        """Some formats spread one reply over several messages."""
        if role != "model" or self.answered:
            return False
        speaks_again = self.replied and any(part.kind in (Kind.REPLY, Kind.REASONING) for part in parts)
        return any(self.waiting.values()) or not speaks_again

    def turn(self) -> Turn:
        if not self.open_calls and not any(self.waiting.values()):
            return Turn("step", self.start, self.end, tuple(self.tools))
        unanswered = [call for calls in self.waiting.values() for _, call in calls]
        due = {call.call_id for call in unanswered if not call.pending} | (self.callers & self.open_calls.keys())
        open_calls = (*self.open_calls.values(), *unanswered)
        return Turn("step", self.start, self.end, tuple(self.tools), tuple(sorted(due)), open_calls)


def group(messages: Iterable[tuple[Role, list[Part]]], start: int, open_calls: tuple[OpenCall, ...]) -> Iterator[Turn]:
    """Group messages into turns. Their first part is at position `start`, and must begin a turn."""
    step: _Step | None = None
    for role, parts in _with_reminders(messages):
        opens = role == "model" or parts[0].kind is Kind.CALL
        continues = role == "tool" or (step is not None and step.continues_with(role, parts))
        own = len(parts) if continues else _result_part_count(role, parts, step)
        if own:
            step = step or _Step(start, open_calls)
            step.add(parts[:own])
        if own < len(parts):
            if step:
                yield (finished := step.turn())
                step, open_calls = None, finished.open_calls
            if opens:
                step = _Step(start + own, open_calls)
                step.add(parts[own:])
            else:
                speaker: TurnRole = "system" if role == "system" else "user"
                yield Turn(speaker, start + own, start + len(parts), open_calls=open_calls)
        start += len(parts)
    if step:
        yield step.turn()


def _with_reminders(messages: Iterable[tuple[Role, list[Part]]]) -> Iterator[tuple[Role, list[Part]]]:
    """Joins transient system messages to the reply that follows them, so that they leave the view with it."""
    held: list[list[Part]] = []
    for role, parts in messages:
        if parts[0].transient and all(part.transient for part in parts):
            held.append(parts)
            continue
        if not held:
            yield role, parts
        elif role == "model":
            yield role, [*(part for reminder in held for part in reminder), *parts]
        else:
            yield from (("system", reminder) for reminder in held)
            yield role, parts
        held = []
    yield from (("system", reminder) for reminder in held)


def _result_part_count(role: Role, parts: list[Part], step: _Step | None) -> int:
    """How many leading parts belong to the previous step, since a message can begin with that step's results."""
    if role == "model":
        if step is None or not parts[0].hosted:
            return 0
        return len(list(takewhile(lambda part: part.kind is Kind.RESULT and part.hosted and part.call_id, parts)))
    if parts[0].kind is Kind.CALL:
        return 0
    return max((at for at, part in enumerate(parts, 1) if part.kind is Kind.RESULT or part.nested), default=0)
