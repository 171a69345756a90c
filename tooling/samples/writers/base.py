"""What a writer provides, and the bookkeeping that hosts and providers add to a message."""

from abc import ABC, abstractmethod
from base64 import b64encode
from dataclasses import dataclass
from hashlib import shake_128
from typing import Any, ClassVar

from samples.script import Prompt, Step, System

Json = dict[str, Any]

MODEL = "claude-sonnet-4-5"
_START = 1_772_442_000_000


@dataclass(frozen=True)
class Place:
    """Where an entry stands. It depends on earlier entries only, so a longer script never rewrites a message."""

    position: int
    prompt_position: int  # of the latest prompt
    tokens_before: int

    @property
    def milliseconds(self) -> int:
        return _START + 10_000 * self.position

    def id(self, prefix: str, number: int = 0) -> str:
        return make_id(prefix, self.position, number)

    def signature(self, signed: str) -> str:
        return b64encode(shake_128(f"{self.position} {signed}".encode()).digest(96)).decode()


def said(text: str, kind: str = "text") -> list[Json]:
    """The usual block for a text, or nothing, because providers refuse an empty one."""
    return [{"type": kind, "text": text}] if text else []


def make_id(prefix: str, position: int, number: int = 0) -> str:
    """Ids sort in the order that they were made, as OpenCode's do."""
    serial = f"{position:06x}{number:03x}"
    return f"{prefix}_{serial}{shake_128(f'{prefix}{serial}'.encode()).hexdigest(8)}"


def rough_tokens(entry: System | Prompt | Step) -> int:
    """Only for the usage figures that some hosts keep in their messages."""
    results = sum(len(str(call.input)) + len(call.output) for call in entry.calls) if isinstance(entry, Step) else 0
    return (len(entry.text) + results) // 4


def rough_output_tokens(step: Step) -> int:
    return (len(step.text) + len(step.reasoning) + sum(len(str(call.input)) for call in step.calls)) // 4


class Writer(ABC):
    lists_system_prompt: ClassVar[bool] = True  # otherwise it travels beside the messages

    @abstractmethod
    def system(self, system: System, place: Place) -> Json: ...

    @abstractmethod
    def prompt(self, prompt: Prompt, place: Place) -> Json: ...

    @abstractmethod
    def step(self, step: Step, place: Place) -> list[Json]: ...
