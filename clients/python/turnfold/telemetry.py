"""Where the client and the adapters report what they do. `turnfold.otel` makes it more than nothing."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

UnprunedReason = Literal["unavailable", "timeout", "error", "held-by-provider"]


class Unpruned(NamedTuple):
    """A request to the model for which Turnfold gave no view."""

    session_key: str
    reason: UnprunedReason
    message: str
    sent: Literal["last-view", "history"]  # the last view has the new messages after it


class Telemetry:
    def call(self, method: str, session_key: str | None, send: Callable[[], Any]) -> Any:
        return send()

    def unpruned(self, request: Unpruned) -> None:
        pass

    def server_failed(self, reason: str) -> None:
        pass


current = Telemetry()
