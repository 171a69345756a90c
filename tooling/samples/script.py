"""A conversation in no particular format."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Image:
    data: bytes = field(repr=False)
    media_type: str = "image/png"

    @property
    def base64(self) -> str:
        return b64encode(self.data).decode()

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


@dataclass(frozen=True)
class System:
    text: str


@dataclass(frozen=True)
class Prompt:
    text: str
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class Call:
    """A tool call together with its result."""

    id: str
    name: str
    input: dict[str, Any]
    output: str
    failed: bool = False
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class Step:
    """One reply of the model. Its calls are made in parallel."""

    text: str = ""
    reasoning: str = ""
    calls: Sequence[Call] = ()


Entry = System | Prompt | Step
