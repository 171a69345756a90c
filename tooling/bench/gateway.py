"""The delay that the gateway adds to a request that makes no plan."""

import json
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

import msgspec

from bench.measuring import Ratio, seconds
from bench.workloads import Workload

_STEPS = 41
_PRUNED_LIMIT = 200_000
_UNREACHED_LIMIT = 100_000_000
_REPLY = b'data: {"choices": [{"delta": {"content": "Done."}}]}\n\ndata: [DONE]\n\n'


def delays(workload: Workload) -> Iterator[Ratio]:
    for name, limit in (("a plan replayed", _PRUNED_LIMIT), ("nothing pruned", _UNREACHED_LIMIT)):
        yield Ratio(f"Added by the gateway, {name}, against `json.loads` of the body", *_measure(workload, limit), 3)


def _measure(workload: Workload, limit: int) -> tuple[float, float]:
    """Each body goes straight to the provider and then through the gateway. The median leaves out the few plans."""
    added, parsing = [], []
    with _provider() as port, _gateway(port, limit) as through, closing(HTTPConnection("127.0.0.1", port)) as direct:
        for history in workload.histories(_STEPS):
            body = msgspec.json.encode({"model": "bench", "messages": history, "stream": True})
            without = seconds(partial(_post, direct, body))
            added.append(seconds(partial(_post, through, body)) - without)
            parsing.append(seconds(partial(json.loads, body)))
    return median(added), median(parsing)


def _post(connection: HTTPConnection, body: bytes) -> None:
    connection.request("POST", "/v1/chat/completions", body)
    if (reply := connection.getresponse().read()) != _REPLY:
        raise RuntimeError(f"The request failed: {reply!r}")


class _Answer(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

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
def _gateway(provider_port: int, limit: int) -> Iterator[HTTPConnection]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "turnfold_server", "gateway", f"--upstream=http://127.0.0.1:{provider_port}"]
        command += ["--port=0", f"--limit={limit}", f"--state-dir={folder}", "--tokenizer=estimate"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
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
