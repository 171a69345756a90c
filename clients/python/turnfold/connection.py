"""A blocking JSON-RPC connection to a server that runs as a child process."""

import itertools
import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from io import BufferedReader
from typing import IO, Any, Self, cast

import msgspec

from turnfold_protocol.base import PROTOCOL_VERSION
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.frames import BrokenFrame, read_frame, write_frame

logger = logging.getLogger(__name__)

_HOST_PREFIX = "host/"


class Connection:
    """Starts a server and initializes it. Params and results are plain JSON values. Any thread may call.

    `options` are the `initializationOptions`, and `env` is the child's whole environment. `handlers` take the params of
    what the server sends, by method. A `host/…` handler is offered to the server, and each call of it has its own
    thread. A notification's handler runs before any later answer is delivered, so it must not wait for one.
    """

    def __init__(
        self,
        command: Sequence[str] = (sys.executable, "-m", "turnfold_server", "serve"),
        *,
        options: Mapping[str, Any] | None = None,
        handlers: Mapping[str, Callable[[Any], Any]] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._handlers = dict(handlers or {})
        self._ids = itertools.count(1)
        self._pending: dict[int, Future[Any]] = {}
        self._end_reason: str | None = None
        # Two locks, so that a write that is blocked never keeps answers from being read.
        self._pending_lock = threading.Lock()
        self._write_lock = threading.Lock()
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        self._to_server = cast(IO[bytes], self.process.stdin)
        threading.Thread(target=self._read, name="turnfold-reader", daemon=True).start()
        try:
            self.capabilities = self._initialize(options or {})
        except BaseException:
            self.close(timeout=0)
            raise

    def request(self, method: str, params: Any = None) -> Any:
        """The result. Raises `TurnfoldError` for an error, and when the server has gone."""
        return self.submit(method, params).result()

    def submit(self, method: str, params: Any = None) -> Future[Any]:
        """Sends a request without waiting for its answer."""
        request_id = next(self._ids)
        body = _encode_call(method, params, id=request_id)
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()  # only the server can say that it was cancelled
        with self._pending_lock:
            if self._end_reason:
                future.set_exception(TurnfoldError(ErrorCode.INTERNAL_ERROR, self._end_reason))
                return future
            self._pending[request_id] = future
        self._write(body)
        return future

    def cancel(self, future: Future[Any]) -> None:
        """Asks the server to cancel. The future then fails with -32800, unless the call was too far along."""
        with self._pending_lock:
            request_ids = [request_id for request_id, pending in self._pending.items() if pending is future]
        for request_id in request_ids:
            self.notify("$/cancelRequest", {"id": request_id})

    def notify(self, method: str, params: Any = None) -> None:
        self._write(_encode_call(method, params))

    def close(self, timeout: float = 5) -> None:
        """Shuts the server down, and kills it if it has not exited within `timeout` seconds."""
        deadline = threading.Timer(timeout, self.process.kill)
        deadline.start()
        with suppress(TurnfoldError):
            self.request("shutdown")
        self.notify("exit")
        with self._write_lock, suppress(OSError):
            self._to_server.close()
        self.process.wait()
        deadline.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _initialize(self, options: Mapping[str, Any]) -> dict[str, Any]:
        offers = {name.removeprefix(_HOST_PREFIX): True for name in self._handlers if name.startswith(_HOST_PREFIX)}
        params = {"processId": os.getpid(), "capabilities": {}, "initializationOptions": {"host": offers, **options}}
        answer = self.request("initialize", params)
        capabilities: dict[str, Any] = answer["capabilities"].get("experimental", {}).get("turnfold", {})
        if (version := capabilities.get("protocolVersion")) != PROTOCOL_VERSION:
            message = f"The server speaks protocol version {version}, and this client version {PROTOCOL_VERSION}"
            raise TurnfoldError(ErrorCode.INVALID_REQUEST, message)
        self.notify("initialized", {})
        return capabilities

    def _write(self, body: bytes) -> None:
        # When the server has gone, the reader fails the calls that wait.
        with self._write_lock, suppress(OSError):
            if not self._to_server.closed:
                write_frame(self._to_server, body)

    def _read(self) -> None:
        reason = "The server has exited"
        try:
            with cast(BufferedReader, self.process.stdout) as from_server:
                while (body := read_frame(from_server)) is not None:
                    self._receive(msgspec.json.decode(body, type=dict))
        except (BrokenFrame, msgspec.DecodeError, RecursionError) as error:
            reason = f"The server's output cannot be read: {error}"
            self.process.kill()
        finally:
            self._fail_pending(reason)

    def _fail_pending(self, reason: str) -> None:
        with self._pending_lock:
            self._end_reason = reason
            pending, self._pending = self._pending, {}
        for future in pending.values():
            future.set_exception(TurnfoldError(ErrorCode.INTERNAL_ERROR, reason))

    def _receive(self, message: dict[str, Any]) -> None:
        if "method" not in message:
            self._settle(message)
        elif "id" in message:
            threading.Thread(target=self._answer, args=(message,), name="turnfold-host", daemon=True).start()
        elif handler := self._handlers.get(message["method"]):
            try:
                handler(message.get("params"))
            except Exception:
                logger.exception("The handler of %s failed", message["method"])

    def _settle(self, answer: dict[str, Any]) -> None:
        with self._pending_lock:
            future = self._pending.pop(answer["id"], None)
        if future is None:
            return
        if error := answer.get("error"):
            future.set_exception(TurnfoldError(error["code"], error["message"]))
        else:
            future.set_result(answer.get("result"))

    def _answer(self, request: dict[str, Any]) -> None:
        try:
            handler = self._handlers.get(request["method"], _not_offered)
            body = _encode(id=request["id"], result=handler(request.get("params")))
        except Exception as error:
            code = error.code if isinstance(error, TurnfoldError) else ErrorCode.INTERNAL_ERROR
            body = _encode(id=request["id"], error={"code": code, "message": f"{type(error).__name__}: {error}"})
        self._write(body)


def _not_offered(_: object) -> None:
    raise TurnfoldError(ErrorCode.METHOD_NOT_FOUND, "The host does not offer this method")


def _encode_call(method: str, params: Any, **members: Any) -> bytes:
    return _encode(**members, method=method, **({} if params is None else {"params": params}))


def _encode(**members: Any) -> bytes:
    message = {"jsonrpc": "2.0", **members}
    try:
        return msgspec.json.encode(message)
    except UnicodeEncodeError:
        # Half an emoji has no UTF-8. As an escape it reaches the server, which mends it.
        return json.dumps(message).encode()
