"""The server as a thread of the host's own process. Messages come and go as the bodies of frames."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from queue import SimpleQueue

from turnfold_server.lsp.messages import decode_message
from turnfold_server.lsp.server import Argument, OpenService, Server, prepare_for_calls

# pygls logs params and results, and pypdf quotes a damaged file. A filter must be on the very logger that is called.
_QUOTING_LOGGERS = (
    *(f"pygls.{module}" for module in ("feature_manager", "protocol.json_rpc", "server")),
    *(f"pypdf.{module}" for module in ("_doc_common", "_encryption", "_page", "_reader", "_utils", "filters")),
    *(f"pypdf.generic.{module}" for module in ("_base", "_data_structures", "_utils")),
)

_is_serving = ContextVar("turnfold_is_serving", default=False)  # the server's worker threads inherit it


class ServerThread:
    """Serves one client on an event loop of its own, so it does not matter which loop the host runs, if any."""

    def __init__(self, open_service: OpenService) -> None:
        for name in _QUOTING_LOGGERS:
            logging.getLogger(name).addFilter(_is_from_the_host)
        self._output: SimpleQueue[bytes | None] = SimpleQueue()
        started: Future[Server] = Future()
        self._thread = threading.Thread(target=self._run, args=(open_service, started), name="turnfold", daemon=True)
        self._thread.start()
        self._server = started.result()

    def send(self, body: bytes) -> None:
        self._on_loop(self._server.receive, decode_message(body))

    def receive(self) -> bytes | None:
        return self._output.get()

    def finish(self) -> None:
        self._on_loop(self._server.stop, 0)

    def abort(self) -> None:
        """A thread cannot be killed. Its calls are cancelled, and nothing more is read from it."""
        self._on_loop(_cancel_and_stop, self._server)
        self._output.put(None)

    def wait(self, timeout: float) -> bool:
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _on_loop(self, callback: Callable[[Argument], None], argument: Argument) -> None:
        """A callback runs in a copy of its sender's context, and so do the tasks that it starts."""
        token = _is_serving.set(True)
        self._server.from_thread(callback, argument)
        _is_serving.reset(token)

    def _run(self, open_service: OpenService, started: Future[Server]) -> None:
        async def serve() -> None:
            await prepare_for_calls()
            server = Server(open_service, self._output.put)
            started.set_result(server)
            await server.run()

        _is_serving.set(True)
        try:
            asyncio.run(serve(), debug=False)  # in debug mode, asyncio logs the arguments of each slow callback
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)
        finally:
            self._output.put(None)


def _cancel_and_stop(server: Server) -> None:
    server.protocol.cancel_all()
    server.stop(1)


def _is_from_the_host(_: logging.LogRecord) -> bool:
    """A host that uses those libraries itself keeps its own records, and its levels."""
    return not _is_serving.get()
