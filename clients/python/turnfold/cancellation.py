"""A way to end blocking calls from another thread."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from contextvars import ContextVar
from typing import Self

_current: ContextVar["Cancellation | None"] = ContextVar("turnfold_cancellation", default=None)


class Cancellation:
    """After `cancel()`, from any thread, the calls inside its `with` block fail with `REQUEST_CANCELLED`."""

    def __init__(self) -> None:
        self.signal: Future[None] = Future()

    @staticmethod
    def current() -> "Cancellation":
        """The innermost cancellation. In a host callback, it fires when the server no longer wants the answer."""
        return _current.get() or Cancellation()

    @staticmethod
    def signals() -> tuple[Future[None], ...]:
        """The innermost cancellation's signal, if there is one."""
        return (current.signal,) if (current := _current.get()) else ()

    @property
    def cancelled(self) -> bool:
        return self.signal.done()

    def cancel(self) -> None:
        with suppress(InvalidStateError):
            self.signal.set_result(None)

    def on_cancel(self, callback: Callable[[], object]) -> None:
        """The callback runs in the thread that cancels, or at once if this is already cancelled."""
        self.signal.add_done_callback(lambda _: callback())

    def __enter__(self) -> Self:
        Cancellation.current().on_cancel(self.cancel)
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)
