"""Starts a server as a host would, and has it prune, recall and search one small conversation."""

import sys
import tempfile
import threading
from io import BufferedReader
from subprocess import PIPE, Popen
from typing import IO, Any, cast

import msgspec

from turnfold_protocol import methods
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.frames import BrokenFrame, read_frame, write_frame

_PATIENCE_SECONDS = 60
_KEY = {"sessionKey": "trial"}
_LOG = "".join(f"compiling module_{number}.c\n" for number in range(2000))
_HISTORY = [
    {"role": "user", "items": [{"kind": "text", "text": "Build it"}]},
    {"role": "assistant", "items": [{"kind": "tool", "callId": "c1", "name": "bash", "input": {}, "output": _LOG}]},
]


def try_server() -> None:
    """Raises `TurnfoldError` if anything is amiss."""
    command = [sys.executable, "-P", "-m", "turnfold_server", "serve"]
    with tempfile.TemporaryDirectory() as state_dir, Popen(command, stdin=PIPE, stdout=PIPE) as server:
        deadline = threading.Timer(_PATIENCE_SECONDS, server.kill)
        deadline.start()
        try:
            _ask(server, "initialize", {"initializationOptions": {"stateDir": state_dir, "tokenizer": "estimate"}})
            _ask(server, methods.PROCESS.name, _KEY | {"format": "turns", "messages": _HISTORY, "contextLimit": 4000})
            hits = _ask(server, methods.SEARCH.name, _KEY | {"query": "module_1000.c"})["hits"]
            if not hits or _ask(server, methods.RECALL.name, _KEY | {"handle": hits[0]["handle"]})["text"] != _LOG:
                raise _failure("did not give back what it pruned")
        except (BrokenFrame, BrokenPipeError, msgspec.DecodeError):
            raise _failure("ended early, or something else writes to its stdout") from None
        finally:
            deadline.cancel()
            server.kill()


def _ask(server: Popen[bytes], method: str, params: dict[str, Any]) -> Any:
    request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
    write_frame(cast(IO[bytes], server.stdin), msgspec.json.encode(request))
    answer = msgspec.json.decode(read_frame(cast(BufferedReader, server.stdout)) or b"", type=dict)
    if "error" in answer:
        raise _failure(f"answered {method} with an error ({answer['error']['message']})")
    return answer["result"]


def _failure(what: str) -> TurnfoldError:
    return TurnfoldError(ErrorCode.INTERNAL_ERROR, f"`turnfold serve` {what}. Try installing Turnfold afresh.")
