"""Groups a history's parts into turns. `start`, `end`, `call` and `result` are positions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.history.message import Message

TurnRole: TypeAlias = Literal["system", "user", "step"]


class Tool(NamedTuple):
    """The positions of a call and its result. One is None if the call is pending or the history is damaged."""

    call: int | None
    result: int | None = None
    attachments: tuple[int, ...] = ()

    @property
    def positions(self) -> list[int]:
        return [at for at in (self.call, self.result, *self.attachments) if at is not None]


class Turn(NamedTuple):
    """A message from the user or the system, or a step: one answer and what its tools returned."""

    role: TurnRole
    start: int
    end: int
    tools: tuple[Tool, ...] = ()
    unpaired_ids: tuple[str, ...] = ()  # ids of calls and results, provider-run too, that lack their other half

    @property
    def positions(self) -> range:
        return range(self.start, self.end)


class _Step:
    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.tools: list[Tool] = []
        self.waiting: dict[str, list[int]] = {}
        self.latest: int | None = None  # the tool answered last
        self.replied = False
        self.ids: list[str] = []

    def add(self, parts: list[Part]) -> None:
        for at, part in enumerate(parts, self.end):
            if part.kind is Kind.CALL:
                self.waiting.setdefault(part.call_id, []).append(len(self.tools))
                self.tools.append(Tool(at))
            elif part.kind is Kind.RESULT and (calls := self.waiting.get(part.call_id)):
                self.latest = calls.pop(0)
                self.tools[self.latest] = Tool(self.tools[self.latest].call, at)
            elif part.kind is Kind.RESULT:
                self.latest = len(self.tools)
                self.tools.append(Tool(None, at))
            elif part.nested and self.latest is not None:
                tool = self.tools[self.latest]
                self.tools[self.latest] = tool._replace(attachments=(*tool.attachments, at))
            if part.call_id and not part.nested:
                self.ids.append(part.call_id)
            self.replied |= part.kind is Kind.REPLY
        self.end += len(parts)

    def continues_with(self, message: Message) -> bool:
        """Some formats spread one reply over several messages."""
        if message.role != "model" or self.latest is not None:
            return False
        speaks_again = self.replied and any(part.kind in (Kind.REPLY, Kind.REASONING) for part in message.parts)
        return bool(self.tools) or not speaks_again

    def turn(self) -> Turn:
        alone = (call_id for call_id, times in Counter(self.ids).items() if times == 1)
        unanswered = (call_id for call_id, calls in self.waiting.items() if calls)
        return Turn("step", self.start, self.end, tuple(self.tools), tuple({*alone, *unanswered}))


def group(messages: Iterable[Message], start: int) -> Iterator[Turn]:
    """Group messages into turns. Their first part is at position `start`, and must begin a turn."""
    step: _Step | None = None
    for message in messages:
        parts = message.parts
        opens = message.role == "model" or parts[0].kind is Kind.CALL
        if step and opens and not step.continues_with(message):
            yield step.turn()
            step = None
        own = len(parts) if opens or message.role == "tool" else _result_part_count(parts)
        if own:
            step = step or _Step(start)
            step.add(parts[:own])
        if own < len(parts):
            if step:
                yield step.turn()
            step = None
            yield Turn("system" if message.role == "system" else "user", start + own, start + len(parts))
        start += len(parts)
    if step:
        yield step.turn()


def _result_part_count(parts: list[Part]) -> int:
    """How many leading parts belong to the previous step, since a user message can begin with its results."""
    return max((at for at, part in enumerate(parts, 1) if part.kind is Kind.RESULT or part.nested), default=0)
