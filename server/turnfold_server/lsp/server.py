"""The LSP lifecycle around a service, and the way from each method in the table to its handler."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, TypeVar

import msgspec
from anyio import to_thread
from lsprotocol import types as lsp
from lsprotocol.converters import get_converter
from msgspec import Raw
from pygls.server import JsonRPCServer
from pygls.uris import to_fs_path

from turnfold_protocol.base import PROTOCOL_VERSION, Notice, Wire
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.decoding import decode_params, shorten
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.lifecycle import Capabilities, InitializationOptions
from turnfold_protocol.methods import METHODS, Method
from turnfold_server import __version__
from turnfold_server.logs import logger_for
from turnfold_server.lsp.endpoint import Endpoint, cancelled
from turnfold_server.lsp.failures import explain
from turnfold_server.lsp.host import remote_host
from turnfold_server.lsp.messages import Answer, Call, Id, Malformed, Message
from turnfold_server.lsp.parent import watch_parent
from turnfold_server.service.host import Host

logger = logger_for(__name__)


class Service(Protocol):
    @property
    def handlers(self) -> Mapping[str, Callable[[Any], Awaitable[Any]]]:
        """By name, for each method in the table that the server serves."""

    @property
    def formats(self) -> list[str]: ...

    @property
    def tokenizer(self) -> str: ...

    def close(self) -> None: ...


OpenService = Callable[[InitializationOptions, Host], Service]
Argument = TypeVar("Argument")

_EMPTY_CALL = b'{"sessionKey": "k", "format": "anthropic", "contextLimit": 1000, "messages": []}'
_SERVED = [method for method in METHODS.values() if method.served_by == "server"]
_REQUESTS = {lsp.INITIALIZE, lsp.SHUTDOWN, *(method.name for method in _SERVED if method.result)}
_NOTIFICATIONS = {
    lsp.INITIALIZED,
    lsp.EXIT,
    lsp.CANCEL_REQUEST,
    *(method.name for method in _SERVED if not method.result),
}


class _InitializeParams(Wire, kw_only=True, frozen=True):
    """lsprotocol's type demands `capabilities`, and checks much that Turnfold never reads."""

    process_id: int = 0
    initialization_options: InitializationOptions = InitializationOptions()
    client_info: Any = None
    root_uri: Any = None
    workspace_folders: Any = None
    # The rest of LSP's fields, so that only a field that nobody knows is warned of.
    capabilities: Raw = Raw()
    locale: Raw = Raw()
    root_path: Raw = Raw()
    trace: Raw = Raw()
    work_done_token: Raw = Raw()

    @property
    def host_name(self) -> str | None:
        match self.client_info:
            case {"name": str(name)}:
                return name
        return None

    @property
    def project(self) -> str | None:
        match self.root_uri, self.workspace_folders:
            case (str(uri), _) | (_, [{"uri": str(uri)}, *_]):
                with suppress(ValueError):
                    return to_fs_path(uri) or uri
        return None


class _CancelParams(Wire, kw_only=True, frozen=True):
    id: Id


async def prepare_for_calls() -> None:
    """Loads anyio's backend, starts a worker and resolves the params' types, so that the first call does not wait."""
    await to_thread.run_sync(decode_params, ProcessParams, _EMPTY_CALL)


class Server(JsonRPCServer):
    """Lives on the running event loop. Other threads reach it through `from_thread`."""

    protocol: Endpoint

    def __init__(self, open_service: OpenService, write: Callable[[bytes], None]) -> None:
        super().__init__(Endpoint, get_converter)
        self.protocol.write = write
        self._open_service = open_service
        self._service: Service | None = None
        self._is_shut_down = False
        self._loop = asyncio.get_running_loop()
        self._exit_code: asyncio.Future[int] = self._loop.create_future()
        register = self.protocol.fm.add_builtin_feature
        register(lsp.INITIALIZE, self._initialize)
        register(lsp.INITIALIZED, lambda _: None)
        register(lsp.SHUTDOWN, self._shut_down)
        register(lsp.EXIT, lambda _: self.stop(0 if self._is_shut_down else 1))
        for method in _SERVED:
            register(method.name, partial(self._call, method))

    async def run(self) -> int:
        """Serves until it is stopped and every call has been answered. Gives the exit code."""
        try:
            exit_code = await self._exit_code
            await self.protocol.finish_calls()
            return exit_code
        finally:
            if self._service is not None:
                self._service.close()

    def stop(self, exit_code: int) -> None:
        """Takes no more messages. Calls under way finish without the host."""
        if not self._exit_code.done():
            self._exit_code.set_result(exit_code)
            self.protocol.fail_host_requests()

    def abandon(self, reason: str) -> None:
        """Stops, and cancels the calls under way: nobody is left to read their answers."""
        logger.error("turnfold: exiting because %s", reason)
        self.protocol.cancel_all()
        self.stop(1)

    def from_thread(self, callback: Callable[[Argument], None], argument: Argument) -> None:
        with suppress(RuntimeError):  # the loop has closed, and the process is on its way out
            self._loop.call_soon_threadsafe(callback, argument)

    def receive(self, message: Message) -> None:
        if self._exit_code.done():
            return
        match message:
            case Call():
                self._receive_call(message)
            case Answer():
                self.protocol.handle_answer(message)
            case Malformed():
                self.protocol.handle_malformed(message)

    def _receive_call(self, call: Call) -> None:
        try:
            self._check_allowed(call)
            if call.method == lsp.CANCEL_REQUEST:
                self.protocol.cancel(decode_params(_CancelParams, call.params)[0].id)
            else:
                self.protocol.dispatch(call)
        except BaseException as raised:  # pygls would let a panic in `open_service` go unanswered
            error = explain(raised)
            if call.id is not None:
                self.protocol.send_error(call.id, error)
            elif self._should_warn_about(call.method):
                self._warn(f"Ignored the notification `{shorten(call.method)}`: {error.message}")

    def _check_allowed(self, call: Call) -> None:
        if self._service is None and call.method not in (lsp.INITIALIZE, lsp.EXIT):
            raise TurnfoldError(ErrorCode.SERVER_NOT_INITIALIZED, "Send `initialize` first")
        if self._is_shut_down and call.method not in (lsp.EXIT, lsp.CANCEL_REQUEST):
            raise TurnfoldError(ErrorCode.INVALID_REQUEST, "The server has been shut down")
        if call.method in _REQUESTS:
            if call.id is None:
                raise TurnfoldError(ErrorCode.INVALID_REQUEST, f"`{call.method}` is a request: send it with an id")
        elif call.method in _NOTIFICATIONS:
            if call.id is not None:
                raise TurnfoldError(ErrorCode.INVALID_REQUEST, f"`{call.method}` is a notification: send it with no id")
        else:
            raise TurnfoldError(ErrorCode.METHOD_NOT_FOUND, f"Unknown method `{shorten(call.method)}`")

    def _should_warn_about(self, notification: str) -> bool:
        """LSP wants silence before `initialize`, and about the optional `$/…` notifications."""
        return self._service is not None and (notification in _NOTIFICATIONS or not notification.startswith("$/"))

    def _initialize(self, raw: Raw) -> Any:
        if self._service is not None:
            raise TurnfoldError(ErrorCode.INVALID_REQUEST, "The server is already initialized")
        params, notices = decode_params(_InitializeParams, raw)
        self._log_notices(lsp.INITIALIZE, notices)
        options = params.initialization_options
        host = remote_host(self.protocol, options, params.host_name, params.project)
        self._service = self._open_service(options, host)
        if params.process_id > 0:
            reason = f"the client's process ({params.process_id}) is gone"
            watch_parent(params.process_id, partial(self.from_thread, self.abandon, reason))
        capabilities = Capabilities(
            protocol_version=PROTOCOL_VERSION,
            methods=[method.name for method in _SERVED],
            formats=self._service.formats,
            tokenizer=self._service.tokenizer,
        )
        result = lsp.InitializeResult(
            capabilities=lsp.ServerCapabilities(experimental={"turnfold": msgspec.to_builtins(capabilities)}),
            server_info=lsp.ServerInfo(name="turnfold", version=__version__),
        )
        return self.protocol.unstructure(result)

    def _shut_down(self, _: Raw) -> None:
        self._is_shut_down = True

    async def _call(self, method: Method, raw: Raw) -> Any:
        assert self._service is not None
        params, notices = decode_params(method.params, raw)
        with self.protocol.cancel_scope():
            result = await self._service.handlers[method.name](params)
            if notices and hasattr(result, "warnings"):
                return msgspec.structs.replace(result, warnings=[*result.warnings, *notices])
            self._log_notices(method.name, notices)
            return result
        raise cancelled()

    def _log_notices(self, method: str, notices: list[Notice]) -> None:
        for notice in notices:
            self._warn(f"{method}: {notice.message}")

    def _warn(self, message: str) -> None:
        self.protocol.log(lsp.MessageType.Warning, message)
