"""The delay that the gateway adds to a request."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

import msgspec

from bench.features import LIMIT, START, Call, Timings
from bench.measuring import Ratio, seconds, timed
from bench.workloads import Workload
from turnfold_protocol import methods

_STEPS = 41
_UNREACHED_LIMIT = 100_000_000
_REPLY = b'data: {"choices": [{"delta": {"content": "Done."}}]}\n\ndata: [DONE]\n\n'


def delays(workload: Workload) -> Iterator[Ratio]:
    for name, limit in (("a plan replayed", workload.limit), ("nothing pruned", _UNREACHED_LIMIT)):
        yield Ratio(f"Added by the gateway, {name}, against `json.loads` of the body", *_measure(workload, limit), 3)


def timings(folder: str, calls: Sequence[Call]) -> Timings:
    """The gateway only prunes requests."""
    with _provider() as port, ExitStack() as running:
        through, elapsed = timed(partial(running.enter_context, _gateway(port, LIMIT, folder)))
        yield START, elapsed
        for call in calls:
            if call.method is methods.PROCESS:
                yield call.feature, _added(port, through, _body(call.history))


def _measure(workload: Workload, limit: int) -> tuple[float, float]:
    """The median leaves out the few plans."""
    bodies = map(_body, workload.histories(_STEPS))
    with tempfile.TemporaryDirectory() as folder, _provider() as port, _gateway(port, limit, folder) as through:
        runs = [(_added(port, through, body), seconds(partial(json.loads, body))) for body in bodies]
    added, parsing = map(median, zip(*runs, strict=True))
    return added, parsing


def _body(history: object) -> bytes:
    return msgspec.json.encode({"model": "bench", "messages": history, "stream": True})


def _added(provider_port: int, gateway: HTTPConnection, body: bytes) -> float:
    """The body goes straight to the provider, and then through the gateway."""
    with closing(HTTPConnection("127.0.0.1", provider_port)) as direct:
        direct.connect()
        without = seconds(partial(_post, direct, body))
    return seconds(partial(_post, gateway, body)) - without


def _post(connection: HTTPConnection, body: bytes) -> None:
    connection.request("POST", "/v1/chat/completions", body)
    if (reply := connection.getresponse().read()) != _REPLY:
        raise RuntimeError(f"The request failed: {reply!r}")


class _Answer(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        """The gateway asks a server on loopback for its window."""
        self.send_response_only(404)
        self.send_header("content-length", "0")
        self.end_headers()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response_only(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(_REPLY)))
        self.end_headers()
        self.wfile.write(_REPLY)


@contextmanager
def _provider() -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Answer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def _gateway(provider_port: int, limit: int, folder: str) -> Iterator[HTTPConnection]:
    command = [sys.executable, "-m", "turnfold_server", "gateway", f"--upstream=http://127.0.0.1:{provider_port}"]
    command += ["--port=0", f"--limit={limit}", f"--state-dir={folder}", "--tokenizer=estimate"]
    env = os.environ | {"TURNFOLD_CONFIG": os.devnull}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        assert process.stderr is not None
        try:
            if not (address := re.search(r"listening on http://(\S+),", line := process.stderr.readline())):
                raise RuntimeError(line)
            with closing(HTTPConnection(address[1])) as connection:
                yield connection
        finally:
            process.terminate()
            output = process.stderr.read()
    if "failure" in output:
        raise RuntimeError(output)
