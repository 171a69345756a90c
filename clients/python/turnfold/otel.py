"""OpenTelemetry spans and metrics. They hold sizes, outcomes and the conversation's key, and never a message's text."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from opentelemetry import metrics, trace

from turnfold import telemetry
from turnfold.errors import ServerUnavailableError
from turnfold_protocol.compact import ProcessResult
from turnfold_protocol.errors import ErrorCode, TurnfoldError

__all__ = ["instrument"]

_KEY = "gen_ai.conversation.id"
_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


def instrument(
    *, tracer_provider: trace.TracerProvider | None = None, meter_provider: metrics.MeterProvider | None = None
) -> Callable[[], None]:
    """Covers every client and adapter in the process, by default with the global providers. Gives its undoing."""
    tracer = trace.get_tracer("turnfold", tracer_provider=tracer_provider)
    telemetry.current = _OpenTelemetry(tracer, metrics.get_meter("turnfold", meter_provider=meter_provider))
    return partial(setattr, telemetry, "current", telemetry.Telemetry())


class _OpenTelemetry(telemetry.Telemetry):
    def __init__(self, tracer: trace.Tracer, meter: metrics.Meter) -> None:
        self._tracer = tracer
        self._duration = meter.create_histogram(
            "turnfold.call.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS
        )
        self._pruned = meter.create_counter("turnfold.tokens.pruned", "{token}")
        self._unpruned = meter.create_counter("turnfold.requests.unpruned", "{request}")
        self._failures = meter.create_counter("turnfold.server.failures", "{failure}")

    def call(self, method: str, session_key: str | None, send: Callable[[], Any]) -> Any:
        labels, start = {"rpc.method": method}, time.perf_counter()
        with self._tracer.start_as_current_span(
            f"turnfold {method}",
            kind=trace.SpanKind.CLIENT,
            attributes={_KEY: session_key} if session_key else None,
            record_exception=False,  # an error's message may quote the conversation
            set_status_on_exception=False,
        ) as span:
            try:
                if isinstance(result := send(), ProcessResult):
                    labels["turnfold.outcome"] = result.outcome
                    self._describe(span, result)
                return result
            except Exception as error:
                # The client answers this one itself, by sending the whole history.
                if not (isinstance(error, TurnfoldError) and error.code == ErrorCode.HISTORY_NOT_HELD):
                    labels["error.type"] = _error_type(error)
                    span.set_status(trace.StatusCode.ERROR)
                raise
            finally:
                span.set_attributes(labels)
                self._duration.record(time.perf_counter() - start, labels)

    def unpruned(self, request: telemetry.Unpruned) -> None:
        labels: dict[str, str] = {"turnfold.reason": request.reason, "turnfold.sent": request.sent}
        self._unpruned.add(1, labels)
        trace.get_current_span().add_event("turnfold.unpruned", labels | {_KEY: request.session_key})

    def server_failed(self, reason: str) -> None:
        self._failures.add(1, {"turnfold.reason": reason})

    def _describe(self, span: trace.Span, view: ProcessResult) -> None:
        before, after = view.tokens.before, view.tokens.after
        span.set_attributes({"turnfold.tokens.before": before, "turnfold.tokens.after": after})
        span.set_attribute("turnfold.fits", view.fits)
        if view.plan:
            span.set_attribute("turnfold.plan.reason", view.plan.reason)
        self._pruned.add(max(before - after, 0))


def _error_type(error: Exception) -> str:
    if isinstance(error, ServerUnavailableError):
        return "unavailable"
    return str(int(error.code)) if isinstance(error, TurnfoldError) else type(error).__name__
