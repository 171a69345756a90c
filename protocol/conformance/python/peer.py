"""A server process, and all that it has sent."""

import itertools
import json
import queue
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, cast

Message = dict[str, Any]


class Peer:
    """`answers` holds, by method, the `result` or `error` for the server's requests. Others are left waiting."""

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        self.answers: dict[str, Message] = {}
        self._timeout = timeout
        self._ids = itertools.count(1)
        self._unclaimed: list[Message] = []
        self._incoming: queue.Queue[Message | None] = queue.Queue()
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._input = cast(IO[bytes], self._process.stdin)
        threading.Thread(target=self._read, daemon=True).start()

    def write(self, body: str) -> None:
        content = body.encode()
        self._input.write(b"Content-Length: %d\r\n\r\n%b" % (len(content), content))
        self._input.flush()

    def send(self, **members: Any) -> None:
        self.write(json.dumps({"jsonrpc": "2.0", **members}))

    def start(self, **members: Any) -> int:
        self.send(id=(request_id := next(self._ids)), **members)
        return request_id

    def claim(self, is_wanted: Callable[[Message], bool]) -> Message:
        """The first such message that no earlier step has claimed."""
        while (found := next(filter(is_wanted, self._unclaimed), None)) is None:
            try:
                message = self._incoming.get(timeout=self._timeout)
            except queue.Empty:
                raise TimeoutError(f"Nothing suitable came in {self._timeout:g} seconds") from None
            if message is None:
                raise ConnectionError("The server's output ended, or is not in frames")
            self._unclaimed.append(message)
            if "id" in message and message.get("method") in self.answers:
                self.send(id=message["id"], **self.answers[message["method"]])
        self._unclaimed.remove(found)
        return found

    def exit_code(self) -> int:
        return self._process.wait(self._timeout)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._input.close()

    def _read(self) -> None:
        with cast(IO[bytes], self._process.stdout) as output, suppress(KeyError, ValueError):
            while True:
                lines = itertools.takewhile(bytes.strip, output)
                headers = dict(line.lower().split(b":", 1) for line in lines)
                self._incoming.put(json.loads(output.read(int(headers[b"content-length"]))))
        self._incoming.put(None)
