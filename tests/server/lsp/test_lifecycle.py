import asyncio
import subprocess
import sys

import pytest
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from tests.raw_server import HANG_SECONDS, frame, message
from tests.server.lsp.fake_service import COMMAND, OFFERS, act
from turnfold_protocol.methods import METHODS


@pytest.fixture
def parent():
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as process:
        yield process


def test_a_stock_client_connects():
    async def connect():
        client = LanguageClient("stock", "1")
        await client.start_io(*COMMAND)
        params = lsp.InitializeParams(capabilities=lsp.ClientCapabilities(), root_uri="file:///project", locale="en")
        result = await client.initialize_async(params)
        client.initialized(lsp.InitializedParams())
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
        return result

    result = asyncio.run(asyncio.wait_for(connect(), HANG_SECONDS))
    assert result.server_info.name == "turnfold"
    assert result.server_info.version
    assert result.capabilities.experimental["turnfold"] == {
        "protocolVersion": 1,
        "methods": [name for name in METHODS if not name.startswith("host/")],
        "formats": ["turns"],
        "tokenizer": "auto",
    }


def test_from_before_initialize_to_after_shutdown(new_server):
    def initialize(**options):
        return new_server.request("initialize", {"processId": None, "initializationOptions": options})

    new_server.send(method="compact/configure", params={})
    assert new_server.request("shutdown")["error"]["code"] == -32002
    assert initialize(host=[])["error"]["message"].endswith("`$.initializationOptions.host`")
    assert initialize(tokenizer="missing")["error"] == {"code": -32602, "message": "No such tokenizer"}
    assert initialize(tokenizer="panicking")["error"]["code"] == -32603
    assert new_server.request("archive/recall", act("echo"))["error"]["code"] == -32002
    assert new_server.asides == []

    assert "result" in initialize(statedir="state", host={"summarize": True, "priceAttachment": None})
    [logged] = new_server.asides
    assert "`$.initializationOptions.statedir`" in logged["params"]["message"]
    described = new_server.request("archive/recall", act("describe_host"))["result"]["text"]
    assert described == "summarize progress timeout_seconds 45.0"

    assert new_server.request("shutdown")["result"] is None
    assert new_server.request("archive/recall", act("echo"))["error"]["code"] == -32600
    assert new_server.request("shutdown")["error"]["code"] == -32600
    new_server.send(method="exit")
    assert new_server.exit_code() == 0
    assert new_server.stderr().count("service closed") == 1


def test_exit_without_shutdown_is_a_failure_but_calls_are_answered(new_server):
    assert "result" in new_server.request("initialize")
    new_server.send(id=7, method="archive/recall", params=act("nap", "rested"))
    new_server.send(method="exit")
    assert new_server.answer()["result"]["text"] == "rested"
    assert new_server.exit_code() == 1


def test_requests_are_answered_after_stdin_closes_without_the_host(new_server):
    new_server.initialize(host=OFFERS)
    new_server.send(id="asks", method="archive/recall", params=act("summarize_twice"))
    assert new_server.read()["method"] == "host/summarize"
    new_server.send(id="naps", method="archive/recall", params=act("nap", "rested"))
    new_server.stdin.close()
    answers = {answer["id"]: answer["result"]["text"] for answer in (new_server.read(), new_server.read())}
    assert answers == {"asks": "raised, raised", "naps": "rested"}
    assert new_server.exit_code() == 0
    assert "service closed" in new_server.stderr()


def test_a_broken_header_ends_the_process(new_server):
    initialize = message(id=1, method="initialize", params={"initializationOptions": None})
    new_server.write(frame(initialize) + message(id=2, method="secret"))
    assert "result" in new_server.answer()
    assert new_server.exit_code() == 1
    assert "expected a `Content-Length` header" in new_server.stderr()
    assert "secret" not in new_server.stderr()


def test_a_closed_stdout_ends_the_process(new_server):
    new_server.initialize()
    new_server.stdout.close()
    waiting = message(id=1, method="archive/recall", params=act("wait"))
    new_server.write(frame(waiting) + frame(message(id=2, method="archive/recall", params=act("echo"))))
    assert new_server.exit_code() == 1
    assert new_server.stderr().splitlines()[-2:] == ["turnfold: exiting because stdout is closed", "service closed"]


def test_the_death_of_the_parent_ends_the_process(new_server, parent):
    new_server.request("initialize", {"processId": parent.pid})
    new_server.send(id=7, method="archive/recall", params=act("wait"))
    for _ in range(5):  # long enough for the parent to be seen alive
        assert "result" in new_server.request("archive/recall", act("nap"))
    parent.kill()  # and not waited for, so it is a zombie
    assert new_server.answer()["error"]["code"] == -32800
    assert new_server.exit_code() == 1
    assert "service closed" in new_server.stderr()


def test_a_stuck_handler_does_not_outlive_the_parent(new_server, parent):
    new_server.request("initialize", {"processId": parent.pid})
    new_server.send(id=7, method="archive/recall", params=act("block"))
    assert new_server.read()["method"] == "$/progress"
    parent.kill()
    parent.wait()
    assert new_server.exit_code() == 1
