import queue
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.raw_server import HANG_SECONDS, frame, message
from tests.server.lsp.fake_service import COMMAND, act
from turnfold import Connection, ErrorCode, ServerUnavailableError, TurnfoldError


class QueuedHost:
    """`received` gets the params of all that the server sends. A summary waits for its turn in `summaries`."""

    def __init__(self):
        self.received = queue.Queue()
        self.summaries = queue.Queue()
        self.handlers = {
            "host/summarize": self.summarize,
            "host/priceAttachment": self.fail,
            "window/logMessage": self.fail,
            "$/progress": self.received.put,
            "$/cancelRequest": self.received.put,
        }

    def summarize(self, params):
        self.received.put(params)
        return self.summaries.get(timeout=HANG_SECONDS)

    def fail(self, _):
        raise RuntimeError("a bug in the host")

    def next(self):
        return self.received.get(timeout=HANG_SECONDS)


@pytest.fixture(scope="module")
def host():
    return QueuedHost()


@pytest.fixture(scope="module")
def connection(host):
    with Connection(COMMAND, options={"tokenizer": "estimate"}, handlers=host.handlers) as connection:
        yield connection


def run(connection, action, text=""):
    return connection.request("archive/recall", act(action, text))["text"]


def test_options_and_offers_reach_the_server(connection):
    assert connection.capabilities["tokenizer"] == "estimate"
    assert run(connection, "describe_host").startswith("summarize price_attachment progress")


def test_an_error_is_raised(connection):
    with pytest.raises(TurnfoldError, match="Gone") as raised:
        run(connection, "refuse", "Gone")
    assert raised.value.code == ErrorCode.UNKNOWN_HANDLE


def test_half_an_emoji_can_be_sent(connection):
    assert run(connection, "echo", "é \ud83d") == "é \ufffd"


def test_threads_get_their_own_answers(connection):
    texts = [str(number) * 100_000 for number in range(24)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda text: run(connection, "echo", text), texts)) == texts


def test_a_slow_host_handler_blocks_nothing(connection, host):
    future = connection.submit("archive/recall", act("summarize", "the prompt"))
    assert host.next()["prompt"] == "the prompt"
    assert run(connection, "echo", "meanwhile") == "meanwhile"
    host.summaries.put({"text": "done"})
    assert future.result(HANG_SECONDS)["text"] == '{"text":"done"}'


def test_a_cancel_reaches_the_server_and_comes_back_to_the_host(connection, host):
    future = connection.submit("archive/recall", act("summarize"))
    host.next()
    connection.cancel(future)
    assert future.exception(HANG_SECONDS).code == ErrorCode.REQUEST_CANCELLED
    assert host.next().keys() == {"id"}
    host.summaries.put(None)


def test_notifications_are_delivered_in_order_before_the_answer(connection, host):
    run(connection, "progress", "2")
    assert [host.received.get_nowait()["value"]["kind"] for _ in range(3)] == ["begin", "report", "end"]


def test_a_failing_handler_does_not_end_the_connection(connection, caplog):
    connection.notify("compact/nothing")
    assert run(connection, "price") == "raised"
    assert "window/logMessage failed" in caplog.text


def test_close_shuts_down_and_may_be_repeated():
    with Connection(COMMAND) as connection:
        future = connection.submit("archive/recall", act("nap", "rested"))
    connection.close()
    assert connection.process.returncode == 0
    assert future.result(HANG_SECONDS)["text"] == "rested"


def test_a_stuck_server_is_killed_and_every_call_fails():
    connection = Connection(COMMAND)
    pending = [connection.submit("archive/recall", act(action)) for action in ("wait", "block")]
    connection.close(timeout=0.1)
    assert connection.process.returncode != 0
    later = connection.submit("archive/recall", act("echo"))
    assert {future.exception(HANG_SECONDS).message for future in (*pending, later)} == {"The server has exited"}


OTHER_VERSION = frame(message(id=1, result={"capabilities": {"experimental": {"turnfold": {"protocolVersion": 2}}}}))


@pytest.mark.parametrize(
    ("output", "problem"),
    [
        (b"", "has exited"),
        (b"Hello!\n", "cannot be read"),
        (OTHER_VERSION, "version 2, and this client version 1"),
        (frame(message(id=1, result=None)), "not a Turnfold server"),
    ],
    ids=["silent", "no frames", "other version", "other server"],
)
def test_a_server_that_cannot_be_used_is_reported(output, problem):
    script = "import os; input(); os.write(1, bytes.fromhex(os.environ['OUTPUT']))"
    with pytest.raises(ServerUnavailableError, match=problem):
        Connection([sys.executable, "-c", script], env={"OUTPUT": output.hex()})
