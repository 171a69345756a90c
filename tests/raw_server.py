"""A server process spoken to in raw bytes, sharing no code with the project."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).parent.parent
HANG_SECONDS = 60  # only turns a hang into a failure


def frame(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def message(**members: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **members}).encode()


class RawServer:
    """`answer` and `request` put what the server sends of its own accord in `asides`."""

    def __init__(self, command: Sequence[str]) -> None:
        self._stderr = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr, cwd=ROOT
        )
        assert self.process.stdin and self.process.stdout
        self.stdin, self.stdout = self.process.stdin, self.process.stdout
        self.asides: list[dict[str, Any]] = []
        self._last_id = 0

    def write(self, content: bytes) -> None:
        self.stdin.write(content)
        self.stdin.flush()

    def send(self, **members: Any) -> None:
        self.write(frame(message(**members)))

    def read_body(self) -> bytes:
        deadline = threading.Timer(HANG_SECONDS, self.process.kill)
        deadline.start()
        try:
            header = self.stdout.readline()
            assert header.startswith(b"Content-Length: "), (header, self.stderr())
            assert self.stdout.readline() == b"\r\n"
            return self.stdout.read(int(header.split()[1]))
        finally:
            deadline.cancel()

    def read(self) -> Any:
        return json.loads(self.read_body().decode())

    def answer(self) -> Any:
        while "method" in (received := self.read()):
            self.asides.append(received)
        return received

    def request(self, method: str, params: Any = None) -> Any:
        """The whole answer, which must be the next one."""
        self._last_id += 1
        request_id = f"request-{self._last_id}"
        self.send(id=request_id, method=method, **({} if params is None else {"params": params}))
        answer = self.answer()
        assert answer["id"] == request_id, answer
        return answer

    def initialize(self, **options: Any) -> Self:
        assert "result" in self.request("initialize", {"capabilities": {}, "initializationOptions": options})
        self.send(method="initialized", params={})
        return self

    def exit_code(self) -> int:
        return self.process.wait(HANG_SECONDS)

    def stderr(self) -> str:
        return Path(self._stderr.name).read_text(encoding="utf-8")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        with self.process, self._stderr:
            pass
