"""Keeps one server running for a client: started on first use, and again after a crash."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Any

from turnfold.cancellation import Cancellation
from turnfold.connection import Connection
from turnfold.errors import ServerUnavailableError
from turnfold_protocol.errors import ErrorCode, TurnfoldError

_RESTART_WINDOW_SECONDS = 180


class Supervisor:
    def __init__(self, connect: Callable[[], Connection], max_restarts: int, timeout: float | None) -> None:
        self._connect, self._max_restarts, self._timeout = connect, max_restarts, timeout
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
                self._connection = None
            self._connection = self._connection or self._start()
            return self._connection

    def request(self, method: str, params: Any, result_type: Any) -> Any:
        """A call that a crash interrupts is made once more, to a new server."""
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
        try:
            return self._connect()
        except OSError as error:
            self._last_failure = f"The server cannot be started: {error}"
            raise ServerUnavailableError(self._last_failure) from error
        except TurnfoldError as error:
            self._last_failure = error.message
            raise

    def _ask(self, connection: Connection, method: str, params: Any, result_type: Any) -> Any:
        cancellation = Cancellation.current()
        if not cancellation.cancelled:
            answer = connection.submit(method, params, result_type)
            try:
                wait((answer, cancellation.signal), self._timeout, FIRST_COMPLETED)
                if answer.done():
                    return answer.result()
            finally:
                if not answer.done():  # a timeout or Ctrl-C ended the wait
                    connection.cancel(answer)
        cause = "was cancelled" if cancellation.cancelled else f"had no answer in {self._timeout} seconds"
        raise TurnfoldError(ErrorCode.REQUEST_CANCELLED, f"`{method}` {cause}")


def _how_it_ended(connection: Connection) -> str:
    if hasattr(connection, "process"):
        return f"It exited with code {connection.process.returncode}"
    return "The connection to it was lost"
