"""The protocol's results, with each view whole and made of the host's own objects."""

from typing import Any, Literal

from turnfold_protocol import compact, kernel
from turnfold_protocol.base import Wire


class View(compact.ProcessResult, kw_only=True, frozen=True):
    messages: list[Any]
    origins: list[int | None]


class TurnView(kernel.TurnResult, kw_only=True, frozen=True):
    messages: list[Any]
    origins: list[int | None]


class Preview(compact.PlanResult, kw_only=True, frozen=True):
    messages: list[Any]
    origins: list[int | None]


class Replay(compact.ReplayResult, kw_only=True, frozen=True):
    """`messages` is None when the plan was rejected."""

    messages: list[Any] | None = None


class Progress(Wire, kw_only=True, frozen=True):
    """The progress of a call's summaries."""

    kind: Literal["begin", "report", "end"]
    message: str = ""
    percentage: int = 100
