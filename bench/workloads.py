"""The conversations that are measured, and the same at ten times the length."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

import samples
from turnfold_engine.counting.estimate import ESTIMATE
from turnfold_engine.formats import FORMATS
from turnfold_engine.parts import Json, Kind, to_json
from turnfold_server.logs import read_log
from turnfold_server.simulation.recording import Recording

_GENERATED = {"pi": 430, "openai-responses": 970}  # steps, for about 1.7 and 3.3 MB
_REWORDED = (Kind.PROSE, Kind.RESULT)


@dataclass(frozen=True)
class Workload:
    name: str
    format: str
    messages: list[Json]

    @cached_property
    def recording(self) -> Recording:
        return Recording(self.format, self.messages, ESTIMATE)

    @property
    def size(self) -> int:
        return self.recording.history.sizes[-1]

    def histories(self, count: int) -> list[list[Json]]:
        """Of the last requests. Each is one step longer than the one before."""
        return [self.messages[:end] for end in self.recording.reply_indexes[-count:]]

    def times(self, copies: int) -> "Workload":
        """Earlier copies have their own call ids and texts, so that nothing is saved by having seen them."""
        earlier = [self._varied(message, copy) for copy in range(1, copies) for message in self.messages]
        return Workload(f"{self.name} ×{copies}", self.format, earlier + self.messages)

    def as_chat(self) -> "Workload":
        """As valid, text-only `openai-chat` messages, which every pruner reads."""
        history = self.recording.history
        messages: list[Json] = []
        for turn in history.turns:
            parts = history.parts[turn.start : turn.end]
            words = (Kind.REPLY,) if turn.role == "step" else (Kind.SYSTEM, Kind.PROSE, Kind.CONTEXT)
            text = "\n".join(part.text for part in parts if part.kind in words).strip()
            pairs = [(history.parts[c], history.parts[r]) for c, r, _ in turn.tools if c is not None and r is not None]
            calls = [
                {
                    "id": call.call_id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": _json(call.input)},
                }
                for call, _ in pairs
            ]
            if text or calls:
                role = "assistant" if turn.role == "step" else turn.role
                messages.append({"role": role, "content": text} | ({"tool_calls": calls} if calls else {}))
                messages += [{"role": "tool", "tool_call_id": call.call_id, "content": got.text} for call, got in pairs]
        return Workload(self.name, "openai-chat", messages)

    def _varied(self, message: Json, copy: int) -> Json:
        format_, text = FORMATS[self.format], to_json(message)
        for call_id in {part.call_id for part in format_.read(message).parts if part.call_id}:
            text = text.replace(to_json(call_id), to_json(f"{call_id}_{copy}"))
        varied: Json = msgspec.json.decode(text)
        for part in reversed(format_.read(varied).parts):
            if part.kind in _REWORDED and not part.fixed:
                format_.set_text(varied, part, f"{part.text} ({copy})")
        return varied


def from_log(path: Path) -> Workload:
    log = read_log(path.read_bytes(), path.name)
    return Workload(path.stem, log.format, log.messages)


def generated() -> list[Workload]:
    stories = ((name, samples.story(seed, steps)) for seed, (name, steps) in enumerate(_GENERATED.items()))
    return [Workload(f"generated {name}", name, samples.write(name, story)) for name, story in stories]


def _json(arguments: object) -> str:
    return to_json(arguments if isinstance(arguments, dict) else {"input": arguments})
