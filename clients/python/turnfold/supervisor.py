"""Keeps one server running for a client: started on first use, and again after a crash or a freeze."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from turnfold import telemetry
from turnfold.cancellation import Cancellation
from turnfold.connection import Connection
from turnfold.errors import ServerUnavailableError
from turnfold.watchdog import wait_for
from turnfold_protocol.errors import ErrorCode, TurnfoldError

_RESTART_WINDOW_SECONDS = 180
_SLOWER_START = 3  # how many times as long as the last start a restart may take


class Supervisor:
    """`connect` takes a connection's `start_patience`."""

    def __init__(
        self, connect: Callable[..., Connection], max_restarts: int, timeout: float | None, frozen_after: float | None
    ) -> None:
        self._connect, self._max_restarts = connect, max_restarts
        self._timeout, self._frozen_after = timeout, frozen_after
        self._start_patience: float | None = None  # a command that has never started may just be slow to
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._starts: deque[float] = deque()
        self._last_failure = ""
        self._is_closed = False

    def connection(self) -> Connection:
        if connection := self._connection:
            connection.check_owner()  # before the lock, which a fork may have copied while it was held
        with self._lock:
            if self._is_closed:
                raise ServerUnavailableError("The client is closed")
            if self._connection and not self._connection.is_open:
                self._connection.close(timeout=0)
                self._last_failure = _how_it_ended(self._connection)
                telemetry.current.server_failed("frozen" if self._connection.has_frozen else "crashed")
                self._connection = None
            self._connection = self._connection or self._start()
            return self._connection

    def request(self, method: str, params: Any, result_type: Any) -> Any:
        key = getattr(params, "session_key", None)
        return telemetry.current.call(method, key, partial(self._insist, method, params, result_type))

    def _insist(self, method: str, params: Any, result_type: Any) -> Any:
        """A call that a crash or a freeze interrupts is made once more, to a new server."""
        connection = self.connection()
        try:
            return self._ask(connection, method, params, result_type)
        except ServerUnavailableError:
            return self._ask(self.connection(), method, params, result_type)

    def close(self) -> None:
        if (connection := self._connection) and connection.is_inherited:
            return
        with self._lock:
            self._is_closed = True
            connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _start(self) -> Connection:
        now = time.monotonic()
        while self._starts and now - self._starts[0] > _RESTART_WINDOW_SECONDS:
            self._starts.popleft()
        if len(self._starts) > self._max_restarts:
            raise ServerUnavailableError(
                f"The server failed {len(self._starts)} time(s) in {_RESTART_WINDOW_SECONDS} seconds, "
                f"and is not restarted for now. {self._last_failure}"
            )
        self._starts.append(now)
        patience, self._start_patience = self._start_patience, None
        try:
            connection = self._connect(start_patience=patience)
        except OSError as error:
            self._last_failure = f"The server cannot be started: {error}"
            telemetry.current.server_failed("not-found")
            raise ServerUnavailableError(self._last_failure) from error
        except TurnfoldError as error:
            self._last_failure = error.message
            telemetry.current.server_failed("incompatible")
            raise
        if self._frozen_after is not None:
            self._start_patience = self._frozen_after + _SLOWER_START * (time.monotonic() - now)
        return connection

    def _ask(self, connection: Connection, method: str, params: Any, result_type: Any) -> Any:
        signals = Cancellation.signals()
        if not any(signal.done() for signal in signals):
            answer = connection.submit(method, params, result_type)
            try:
                wait_for((answer, *signals), connection, self._timeout, self._frozen_after)
                if answer.done():
                    return answer.result()
            finally:
                if not answer.done():  # a timeout or Ctrl-C ended the wait
                    connection.cancel(answer)
        cause = "was cancelled" if Cancellation.current().cancelled else f"had no answer in {self._timeout} seconds"
        raise TurnfoldError(ErrorCode.REQUEST_CANCELLED, f"`{method}` {cause}")


def _how_it_ended(connection: Connection) -> str:
    if connection.has_frozen:
        return "It froze"
    if hasattr(connection, "process"):
        return f"It exited with code {connection.process.returncode}"
    return "The connection to it was lost"
