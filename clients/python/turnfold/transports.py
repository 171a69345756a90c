"""The ways to reach a server. A client takes any object with the methods of `Transport`."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from io import BufferedReader
from typing import IO, TYPE_CHECKING, Protocol, cast

from turnfold_protocol.frames import read_frame, write_frame
from turnfold_protocol.lifecycle import InitializationOptions

if TYPE_CHECKING:
    from turnfold_server.service import Host, Service

# -P keeps the working folder, which an agent may write to, off the server's import path.
DEFAULT_COMMAND = (sys.executable, "-P", "-m", "turnfold_server", "serve")


class Channel(Protocol):
    """Carries JSON-RPC messages to and from one server. One thread sends, and another receives."""

    def send(self, body: bytes) -> None:
        """Raises `OSError` if the server has gone."""

    def receive(self) -> bytes | None:
        """Waits for the next message. Gives None when the server has gone."""

    def finish(self) -> None:
        """Follows the last `send`. The server answers the calls that are under way, and ends."""

    def abort(self) -> None:
        """Ends the server now, so that `receive` gives None. Any thread may call it."""

    def wait(self, timeout: float) -> bool:
        """Waits for the server to end, and says whether it has."""


class Transport(Protocol):
    def open(self) -> Channel:
        """Starts or reaches a server, or raises `OSError`. A client calls it again when that server has gone."""


class StdioTransport:
    """Runs the server as a child process. `env` adds to the child's environment."""

    def __init__(self, command: Sequence[str] = DEFAULT_COMMAND, *, env: Mapping[str, str] | None = None) -> None:
        self._command, self._env = command, env or {}

    def open(self) -> Channel:
        return ChildProcess(self._command, {**os.environ, **self._env})


class InProcessTransport:
    """Runs the server in a thread of this process. `open_service` makes its service, in place of the built-in one."""

    def __init__(self, open_service: "Callable[[InitializationOptions, Host], Service] | None" = None) -> None:
        self._open_service = open_service

    def open(self) -> Channel:
        # A host that runs the server as a child never pays for these imports.
        from turnfold_server.assembly import open_service, with_environment
        from turnfold_server.lsp.threaded import ServerThread

        opener = self._open_service or open_service
        return ServerThread(lambda options, host: opener(with_environment(options), host))


class ChildProcess:
    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        # In its own session, the server is spared the Ctrl-C that is meant to end one call.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, start_new_session=True
        )
        self._to_server = cast(IO[bytes], self.process.stdin)
        self._from_server = cast(BufferedReader, self.process.stdout)

    def send(self, body: bytes) -> None:
        write_frame(self._to_server, body)

    def receive(self) -> bytes | None:
        body = None
        try:
            body = read_frame(self._from_server)
        finally:
            if body is None:
                self._from_server.close()
        return body

    def finish(self) -> None:
        self._to_server.close()

    def abort(self) -> None:
        if sys.platform != "win32" and self.process.poll() is None:
            with suppress(OSError):  # the command may be a wrapper, which would leave the server behind
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()

    def processor_seconds(self) -> float:
        """The command may be a wrapper, so its descendants count, and so do those that have ended."""
        import psutil  # only a slow call pays for it

        seconds = 0.0
        with suppress(psutil.Error):
            child = psutil.Process(self.process.pid)
            for each in (child, *child.children(recursive=True)):
                with suppress(psutil.Error):
                    seconds += sum(each.cpu_times()[:4])
        return seconds

    def wait(self, timeout: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout)
        return self.process.returncode is not None
