"""A blocking JSON-RPC connection to one server."""

import atexit
import itertools
import logging
import math
import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import UNSET, UnsetType

from turnfold.cancellation import Cancellation
from turnfold.errors import ServerUnavailableError
from turnfold.transports import DEFAULT_COMMAND, ChildProcess, StdioTransport, Transport
from turnfold.values import encode
from turnfold.watchdog import wait_for
from turnfold_protocol.base import PROTOCOL_VERSION
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.frames import BrokenFrame

logger = logging.getLogger(__name__)

_HOST_PREFIX = "host/"
_CANCEL = "$/cancelRequest"
_PING = b'{"jsonrpc":"2.0","id":"ping","method":"$/ping"}'  # LSP has every server refuse an unknown `$/` request
_START_SECONDS = 60
_ABORT_SECONDS = 5
_STUCK_SECONDS = 30  # a server answers every request, even a cancelled one


class _Incoming(msgspec.Struct):
    id: int | str | None = None
    method: str | None = None
    params: Any = None
    result: msgspec.Raw = msgspec.Raw(b"null")
    error: dict[str, Any] | None = None


class _Pending(NamedTuple):
    future: Future[Any]
    result_type: Any


class Connection:
    """Starts a server and initializes it. Params and results are plain JSON values. Any thread may call.

    `options` are the `initializationOptions`, and `env` adds to the child's environment. `handlers` take the params of
    what the server sends, by method. A `host/…` handler is offered to the server, and each call of it has its own
    thread. A notification's handler runs before any later answer is delivered, so it must not wait for one.

    A `transport` takes the place of `command` and `env`. Only a child process is told `process_id`. With
    `start_patience`, a server that is silent and idle for that many seconds while it starts counts as frozen.
    """

    def __init__(
        self,
        command: Sequence[str] = DEFAULT_COMMAND,
        *,
        options: Mapping[str, Any] | None = None,
        handlers: Mapping[str, Callable[[Any], Any]] | None = None,
        env: Mapping[str, str] | None = None,
        process_id: int | UnsetType | None = UNSET,
        transport: Transport | None = None,
        start_patience: float | None = None,
    ) -> None:
        self._handlers = dict(handlers or {})
        self._ids = itertools.count(1)
        self._pending: dict[object, _Pending] = {}
        self._host_calls: dict[object, Cancellation] = {}
        self._end_reason: str | None = None
        self._pending_lock = threading.Lock()
        self._heard_at = 0.0
        self.has_frozen = False
        # Only one thread writes, so no caller is ever stuck on a full pipe, or interrupted after half a frame.
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._owner = os.getpid()
        self._channel = (transport or StdioTransport(command, env=env)).open()
        threading.Thread(target=self._write, name="turnfold-writer", daemon=True).start()
        threading.Thread(target=self._read, name="turnfold-reader", daemon=True).start()
        atexit.register(self.close)
        if not isinstance(self._channel, ChildProcess):
            process_id = None
        try:
            self.capabilities = self._initialize(
                options or {}, self._owner if process_id is UNSET else process_id, start_patience
            )
        except BaseException:
            self.close(timeout=0)
            raise

    @property
    def process(self) -> subprocess.Popen[bytes]:
        if not isinstance(self._channel, ChildProcess):
            raise AttributeError("The server is not a child process")
        return self._channel.process

    @property
    def is_open(self) -> bool:
        return self._end_reason is None

    @property
    def is_inherited(self) -> bool:
        """Whether this process is a fork of the one that connected. A fork has none of the connection's threads."""
        return os.getpid() != self._owner

    def check_owner(self) -> None:
        if self.is_inherited:
            raise ServerUnavailableError("This process was forked after the client started. It needs a new client")

    def request(self, method: str, params: Any = None) -> Any:
        """Send a request and return its result. Raises `TurnfoldError` if it fails or the server has gone."""
        return self.submit(method, params).result()

    def submit(self, method: str, params: Any = None, result_type: Any = Any) -> Future[Any]:
        """Sends a request without waiting for its answer."""
        self.check_owner()
        request_id = next(self._ids)
        body = _encode_call(method, params, id=request_id)
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()  # only the server can say that it was cancelled
        with self._pending_lock:
            if self._end_reason:
                future.set_exception(ServerUnavailableError(self._end_reason))
                return future
            self._pending[request_id] = _Pending(future, result_type)
        self._outbox.put(body)
        return future

    def cancel(self, future: Future[Any]) -> None:
        """Asks the server to cancel. The future then fails with -32800, unless the call was too far along.

        A server that does not answer even then is stuck, and is killed.
        """
        with self._pending_lock:
            request_ids = [request_id for request_id, pending in self._pending.items() if pending.future is future]
        for request_id in request_ids:
            self.notify(_CANCEL, {"id": request_id})
        deadline = threading.Timer(_STUCK_SECONDS, self._channel.abort)
        deadline.daemon = True
        deadline.start()
        future.add_done_callback(lambda _: deadline.cancel())

    def notify(self, method: str, params: Any = None) -> None:
        self.check_owner()
        self._outbox.put(_encode_call(method, params))

    def is_silent_since(self, moment: float) -> bool:
        return self._heard_at < moment

    def ping(self) -> None:
        self._outbox.put(_PING)

    def processor_seconds(self) -> float:
        """What the server has used. Unless it is a child, it may be a thread of this process."""
        return self._channel.processor_seconds() if isinstance(self._channel, ChildProcess) else time.process_time()

    def abandon(self, reason: str) -> None:
        """Kills a frozen server, and fails its calls without waiting for it to go."""
        if self.is_open:
            logger.warning("Turnfold: %s.", reason)
            self.has_frozen = True
            self._fail_pending(reason)
            self._channel.abort()

    def close(self, timeout: float = 5) -> None:
        """Shuts the server down, and kills it if it has not exited within `timeout` seconds."""
        if self.is_inherited:
            return
        atexit.unregister(self.close)
        # This uses no timer, because Python starts no thread while it exits.
        deadline = time.monotonic() + timeout
        with suppress(TurnfoldError, TimeoutError):
            self.submit("shutdown").result(timeout)
        self.notify("exit")
        self._outbox.put(None)
        if not self._channel.wait(max(deadline - time.monotonic(), 0)):
            self._channel.abort()
            self._channel.wait(_ABORT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _initialize(self, options: Mapping[str, Any], process_id: int | None, patience: float | None) -> dict[str, Any]:
        offers = {name.removeprefix(_HOST_PREFIX): True for name in self._handlers if name.startswith(_HOST_PREFIX)}
        params = {"processId": process_id, "capabilities": {}, "initializationOptions": {"host": offers, **options}}
        answer = self.submit("initialize", params)
        wait_for([answer], self, _START_SECONDS, patience)
        if not answer.done():
            raise ServerUnavailableError(f"The server did not answer `initialize` in {_START_SECONDS} seconds")
        capabilities = _capabilities_in(answer.result())
        self.notify("initialized", {})
        return capabilities

    def _write(self) -> None:
        # When the server has gone, the reader fails the calls that wait.
        with suppress(OSError):
            while (body := self._outbox.get()) is not None:
                self._channel.send(body)
                del body  # free it before waiting, since it may hold a whole history
        with suppress(OSError):
            self._channel.finish()

    def _read(self) -> None:
        reason = "The server has exited"
        try:
            while (body := self._channel.receive()) is not None:
                self._heard_at = math.inf  # nothing can be heard while a handler holds up this thread
                self._receive(msgspec.json.decode(body, type=_Incoming))
                self._heard_at = time.monotonic()
        except (BrokenFrame, msgspec.DecodeError, RecursionError, OSError) as error:
            reason = f"The server's output cannot be read: {error}"
            self._channel.abort()
        finally:
            self._fail_pending(reason)

    def _fail_pending(self, reason: str) -> None:
        with self._pending_lock:
            self._end_reason = self._end_reason or reason
            pending, self._pending = self._pending, {}
        for future, _ in pending.values():
            future.set_exception(ServerUnavailableError(reason))
        for cancellation in list(self._host_calls.values()):
            cancellation.cancel()

    def _receive(self, message: _Incoming) -> None:
        if message.method is None:
            self._settle(message)
        elif message.id is not None:
            self._host_calls[message.id] = Cancellation()
            handler = self._handlers.get(message.method, _not_offered)
            threading.Thread(target=self._answer, args=(handler, message), name="turnfold-host", daemon=True).start()
        else:
            try:
                self._notice(message.method, message.params)
            except Exception:
                logger.exception("The handler of %s failed", message.method)

    def _notice(self, method: str, params: Any) -> None:
        if method == _CANCEL and (cancellation := self._host_calls.get(params["id"])):
            cancellation.cancel()
        if handler := self._handlers.get(method):
            handler(params)

    def _settle(self, answer: _Incoming) -> None:
        with self._pending_lock:
            pending = self._pending.pop(answer.id, None)
        if pending is None:
            return
        try:
            if answer.error:
                raise TurnfoldError(answer.error["code"], answer.error["message"])
            pending.future.set_result(msgspec.json.decode(answer.result, type=pending.result_type))
        except Exception as error:
            pending.future.set_exception(error)

    def _answer(self, handler: Callable[[Any], Any], request: _Incoming) -> None:
        try:
            with self._host_calls[request.id]:
                body = _encode(id=request.id, result=handler(request.params))
        except Exception as error:
            code = error.code if isinstance(error, TurnfoldError) else ErrorCode.INTERNAL_ERROR
            body = _encode(id=request.id, error={"code": code, "message": f"{type(error).__name__}: {error}"})
        del self._host_calls[request.id]
        self._outbox.put(body)


def _capabilities_in(answer: object) -> dict[str, Any]:
    match answer:
        case {"capabilities": {"experimental": {"turnfold": {"protocolVersion": version} as capabilities}}}:
            if version == PROTOCOL_VERSION:
                return dict(capabilities)
            message = f"The server speaks protocol version {version}, and this client version {PROTOCOL_VERSION}"
            raise ServerUnavailableError(message)
    raise ServerUnavailableError("The command is not a Turnfold server")


def _not_offered(_: object) -> None:
    raise TurnfoldError(ErrorCode.METHOD_NOT_FOUND, "The host does not offer this method")


def _encode_call(method: str, params: Any, **members: Any) -> bytes:
    return _encode(**members, method=method, **({} if params is None else {"params": params}))


def _encode(**members: Any) -> bytes:
    return encode({"jsonrpc": "2.0", **members})
