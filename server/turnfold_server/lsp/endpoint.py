"""pygls' JSON-RPC protocol, fitted to Turnfold. Every use of its private members is here."""

import asyncio
import itertools
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, cast

import anyio
from lsprotocol import types as lsp
from msgspec import Raw
from pygls.protocol import JsonRPCNotification, JsonRPCProtocol, JsonRPCRequestMessage

from turnfold_engine.base.credentials import mask
from turnfold_protocol.base import Wire
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.lsp.failures import explain
from turnfold_server.lsp.messages import Answer, Call, Id, Malformed, encode_message

_HOST_ID_PREFIX = "turnfold/"


@dataclass(frozen=True)
class _HostKey:
    """pygls keeps the requests of both directions in one table. No id that a client picks equals one of these."""

    id: Id | None


class Endpoint(JsonRPCProtocol):
    """Handlers raise `TurnfoldError`. Each message goes to `write` as a frame's body."""

    write: Callable[[bytes], None]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._running: set[asyncio.Task[Any]] = set()
        self._host_numbers = itertools.count(1)
        self._host_is_gone = False

    # From the client

    def dispatch(self, call: Call) -> None:
        """pygls' `handle_message` would take a tenth of a millisecond to find out which kind of message this is."""
        if call.id is None:
            copy_context().run(self._handle_notification, call.method, call.params)
        else:
            copy_context().run(self._handle_request, call.id, call.method, call.params)

    def cancel(self, request_id: Id) -> None:
        self._handle_cancel_notification(request_id)

    def cancel_scope(self) -> anyio.CancelScope:
        """Makes a cancel of the current request cancel this scope. Cancelling its task would ignore anyio's shields."""
        scope = anyio.CancelScope()
        if self.msg_id is not None:
            self._request_futures[self.msg_id] = cast("Future[Any]", scope)
        return scope

    def cancel_all(self) -> None:
        for key in [key for key in self._request_futures if isinstance(key, Id)]:
            self.cancel(key)

    async def finish_calls(self) -> None:
        if self._running:
            await asyncio.wait(self._running)

    def handle_malformed(self, message: Malformed) -> None:
        if not message.has_method and str(message.id).startswith(_HOST_ID_PREFIX):
            self.handle_answer(Answer(message.id, Raw(), f"The host's answer is malformed: {message.error.message}"))
        else:
            self.send_error(message.id, message.error)

    # To the client

    def send_error(self, request_id: Id | None, error: TurnfoldError) -> None:
        self.write(encode_message(id=request_id, error={"code": error.code, "message": error.message}))

    def notify_lsp(self, method: str, params: object) -> None:
        self.notify(method, self.unstructure(params))

    def log(self, kind: lsp.MessageType, message: str) -> None:
        self.notify_lsp(lsp.WINDOW_LOG_MESSAGE, lsp.LogMessageParams(kind, mask(message)))

    def unstructure(self, lsp_value: object) -> Any:
        return self._converter.unstructure(lsp_value)

    # Requests to the host

    async def ask(self, method: str, params: Wire) -> Raw:
        await anyio.lowlevel.checkpoint_if_cancelled()  # the host may pay for a model call
        if self._host_is_gone:
            raise ConnectionError("The host has gone")
        request_id = f"{_HOST_ID_PREFIX}{next(self._host_numbers)}"
        try:
            return cast(Raw, await self.send_request_async(method, params, cast(Id, _HostKey(request_id))))
        except asyncio.CancelledError:
            self.notify_lsp(lsp.CANCEL_REQUEST, lsp.CancelParams(request_id))
            raise

    def handle_answer(self, answer: Answer) -> None:
        """An answer that nobody waits for, a late one included, is dropped."""
        error = None if answer.failure is None else lsp.ResponseError(ErrorCode.INTERNAL_ERROR, answer.failure)
        self._handle_response(cast(Id, _HostKey(answer.id)), answer.result, error)

    def fail_host_requests(self) -> None:
        self._host_is_gone = True
        for key in list(self._request_futures):
            if isinstance(key, _HostKey):
                self.handle_answer(Answer(key.id, Raw(), "The host has gone"))

    # Overrides

    def _execute_handler(self, msg_id: Id, *args: Any, **kwargs: Any) -> None:
        super()._execute_handler(msg_id, *args, **kwargs)
        task: object = self._request_futures.get(msg_id)
        if isinstance(task, asyncio.Task):
            self._running.add(task)
            task.add_done_callback(self._running.discard)
            # pygls would keep the task of a notification for ever.
            task.add_done_callback(lambda _: self._request_futures.pop(msg_id, None))

    def _send_handler_result(self, future: Future[Any], *, msg_id: Id) -> None:
        """Unlike pygls, answers with no exception's text, and answers when the result cannot be encoded."""
        if future.cancelled():
            self.send_error(msg_id, cancelled())
            return
        try:
            self.write(encode_message(id=msg_id, result=future.result()))
        except BaseException as error:  # a panic in a Rust extension is no `Exception`
            self.send_error(msg_id, explain(error))

    def _check_handler_result(self, future: Future[Any]) -> None:
        if not future.cancelled() and (error := future.exception()):
            self.log(lsp.MessageType.Error, f"A notification failed: {explain(error).message}")

    def _send_data(self, data: JsonRPCRequestMessage | JsonRPCNotification) -> None:
        match data:
            case JsonRPCRequestMessage():
                self.write(encode_message(id=cast(_HostKey, data.id).id, method=data.method, params=data.params))
            case JsonRPCNotification():
                self.write(encode_message(method=data.method, params=data.params))


def cancelled() -> TurnfoldError:
    return TurnfoldError(ErrorCode.REQUEST_CANCELLED, "The request was cancelled")
