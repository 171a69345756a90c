"""The server as a process: frames on stdin and stdout, and an exit code."""

import asyncio
import logging
import os
import threading
from contextlib import suppress
from io import BufferedReader
from typing import IO, Any

from turnfold_protocol.frames import BrokenFrame, OversizedFrame, read_frame, write_frame
from turnfold_protocol.limits import MAX_FRAME_BYTES
from turnfold_server.logs import logger_for
from turnfold_server.lsp.failures import explain
from turnfold_server.lsp.messages import decode_message, refuse_oversized
from turnfold_server.lsp.server import OpenService, Server, prepare_for_calls

logger = logger_for(__name__)

_INTERRUPTED = 130


def serve(open_service: OpenService) -> int:
    """Takes over this process's stdin and stdout, and serves one client. Gives the exit code."""
    logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)  # it logs params and results, at every level
    try:
        return asyncio.run(_serve(open_service, *_claim_stdio()))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        logger.error("turnfold: exiting after a failure: %s", explain(error).message)
        return 1


def _claim_stdio() -> tuple[BufferedReader, IO[bytes]]:
    """Private copies of both: a stray `print` then lands on stderr, and no child process can read a request.

    Python would also abort at exit if a thread were still blocked in `sys.stdin`.
    """
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, answers


async def _serve(open_service: OpenService, requests: BufferedReader, answers: IO[bytes]) -> int:
    def write(body: bytes) -> None:
        """Blocks until the client reads. It always can: the reading thread never lets the client's writes block."""
        if answers.closed:
            return
        try:
            write_frame(answers, body)
        except OSError:
            with suppress(OSError):  # closing tries the same bytes again
                answers.close()
            server.abandon("stdout is closed")

    await prepare_for_calls()
    asyncio.get_running_loop().set_exception_handler(_log_unhandled_exception)
    server = Server(open_service, write)
    threading.Thread(target=_read, args=(requests, server), name="turnfold-stdin", daemon=True).start()
    return await server.run()


def _read(requests: BufferedReader, server: Server) -> None:
    exit_code = 1
    try:
        while _pass_on_frame(requests, server):
            pass
        exit_code = 0
    except (BrokenFrame, OSError) as error:
        logger.error("turnfold: cannot read a frame from stdin: %s", error)
    except Exception as error:
        explain(error)
    finally:
        server.from_thread(server.stop, exit_code)


def _pass_on_frame(requests: BufferedReader, server: Server) -> bool:
    try:
        body = read_frame(requests, MAX_FRAME_BYTES)
    except OversizedFrame as frame:
        logger.error("turnfold: skipping a frame. %s", frame)
        server.from_thread(server.receive, refuse_oversized(frame))
        for _ in frame.pieces:
            pass
        return True
    if body is not None:
        server.from_thread(server.receive, decode_message(body))
    return body is not None


def _log_unhandled_exception(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """asyncio's own handler prints arguments and results."""
    if error := context.get("exception"):
        explain(error)
