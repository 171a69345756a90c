"""What the service can ask of whoever runs it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from turnfold_protocol import host as wire
from turnfold_protocol.lifecycle import InitializationOptions


@dataclass(frozen=True)
class Host:
    """Each callback is optional. One may raise, answer None or never answer: the service carries on without it."""

    summarize: Callable[[wire.SummarizeParams], Awaitable[wire.SummarizeResult | None]] | None = None
    store_attachment: Callable[[wire.StoreAttachmentParams], Awaitable[wire.StoreAttachmentResult | None]] | None = None
    price_attachment: Callable[[wire.PriceAttachmentParams], Awaitable[wire.PriceAttachmentResult | None]] | None = None
    # (token, done, total): first with none done, and last with all done, even when the call is cancelled.
    progress: Callable[[int | str, int, int], None] | None = None
    timeout_seconds: float = InitializationOptions().host_timeout_ms / 1000
    # These stand in for a call's `hostName` and `project`.
    name: str | None = None
    project: str | None = None

    @property
    def round_seconds(self) -> float:
        """The longest wait for a batch of requests, however many there are."""
        return 2 * self.timeout_seconds
