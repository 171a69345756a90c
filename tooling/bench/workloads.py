"""The conversations that are measured, as valid, text-only messages in the one format that every pruner reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import samples
from turnfold_engine.base.parts import Json, Kind, Part, to_json
from turnfold_engine.history.history import History
from turnfold_server.estimator.estimate import ESTIMATE
from turnfold_server.log_tools.logs import read_log
from turnfold_server.log_tools.simulation.recording import Recording

FORMAT = "openai-chat"
_GENERATED_STEPS = (140, 1200)
_LARGE_BYTES = 1_000_000


@dataclass(frozen=True)
class Workload:
    name: str
    source: History
    copies: int = 1

    @cached_property
    def messages(self) -> list[Json]:
        return [message for copy in range(self.copies) for message in _as_chat(self.source, copy)]

    @property
    def size(self) -> int:
        return len(to_json(self.messages).encode())

    @cached_property
    def is_large(self) -> bool:
        return self.size > _LARGE_BYTES * self.copies

    @property
    def limit(self) -> int:
        """The window in which it is timed. A small one must be pruned too."""
        return 200_000 if self.is_large else 64_000

    def histories(self, count: int) -> list[list[Json]]:
        """Of the last requests. Each is one step longer than the one before."""
        replies = [index for index, message in enumerate(self.messages) if message["role"] == "assistant"]
        return [self.messages[:end] for end in replies[-count:]]

    def times(self, copies: int) -> "Workload":
        return Workload(self.name, self.source, copies)


def from_log(path: Path) -> Workload:
    log = read_log(path.read_bytes(), path.name)
    return Workload(path.stem, Recording(log.format, log.messages, ESTIMATE).history)


def generated() -> list[Workload]:
    stories = {steps: samples.write(FORMAT, samples.story(steps, steps)) for steps in _GENERATED_STEPS}
    return [
        Workload(f"{n:,} made-up steps", Recording(FORMAT, story, ESTIMATE).history) for n, story in stories.items()
    ]


def _as_chat(history: History, copy: int) -> Iterator[Json]:
    """A later copy has its own ids and texts, so that nothing is saved by having seen it, and no system messages."""
    mark = f"-{copy}" if copy else ""
    for turn in history.turns:
        words = (Kind.REPLY,) if turn.role == "step" else (Kind.SYSTEM, Kind.PROSE, Kind.CONTEXT)
        text = "\n".join(part.text for part in history.parts[turn.start : turn.end] if part.kind in words).strip()
        tools = [(history.parts[c], history.parts[r]) for c, r, _ in turn.tools if c is not None and r is not None]
        if not (text or tools) or (copy and turn.role == "system"):
            continue
        calls = {"tool_calls": [_call(call, mark) for call, _ in tools]} if tools else {}
        yield {"role": "assistant" if turn.role == "step" else turn.role, "content": text and text + mark, **calls}
        for call, result in tools:
            yield {"role": "tool", "tool_call_id": call.call_id + mark, "content": result.text + mark}


def _call(call: Part, mark: str) -> Json:
    arguments = to_json(call.input if isinstance(call.input, dict) else {"input": call.input})
    return {"id": call.call_id + mark, "type": "function", "function": {"name": call.name, "arguments": arguments}}
