"""One server takes all of it, and must go on."""

import json
import sys

import pytest

from samples import Call, Prompt, Step, write
from tests.hosting import KEY, text_of, warning_codes
from tests.raw_server import RawServer, frame
from tests.server.service.talk import handles_in, params_of, tool_steps

HELLO = params_of([{"role": "user", "content": "Hello"}], 9000)
RPC = {"jsonrpc": "2.0", "id": 1, "method": "exit", "params": {"jsonrpc": "2.0", "id": 2, "result": None}}


@pytest.fixture(scope="module")
def server(tmp_path_factory, vocabularies):
    options = {
        "stateDir": str(tmp_path_factory.mktemp("state")),
        "tokenizer": str(vocabularies / "o200k_base.tiktoken"),
    }
    with RawServer([sys.executable, "-m", "turnfold_server", "serve", "--stdio"]) as started:
        yield started.initialize(**options)
        assert started.stderr() == ""


@pytest.fixture(autouse=True)
def goes_on(server):
    yield
    assert server.request("compact/process", HELLO)["result"]["messages"] == HELLO["messages"]


@pytest.mark.parametrize("body", [b'{"jsonrpc": "2.0", "id": 1, "method": ', b"hello", b""])
def test_unparsable_json_is_answered(server, body):
    server.write(frame(body))
    assert server.answer()["error"]["code"] == -32700


def test_an_unknown_method_is_named(server):
    error = server.request("compact/everything", HELLO)["error"]
    assert error["code"] == -32601 and "compact/everything" in error["message"]


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"contextLimit": "9000"}, ["$.contextLimit", "int"]),
        ({"contextLimit": 0}, ["$.contextLimit", ">= 1"]),
        ({"messages": {"role": "user"}}, ["$.messages", "array"]),
        ({"messages": [{"role": "user", "content": 7}]}, ["$.messages[0]", "content"]),
        ({"format": "claude"}, ["$.format", "claude", "anthropic"]),
    ],
)
def test_a_bad_param_is_named_with_what_was_expected(server, params, words):
    error = server.request("compact/process", HELLO | params)["error"]
    assert error["code"] == -32602 and all(word in error["message"] for word in words)


def test_a_misspelt_field_is_a_warning(server):
    result = server.request("compact/process", HELLO | {"reserveToken": 5})["result"]
    assert warning_codes(result) == ["unknown-field"] and "reserveTokens" in result["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("text", "served"),
    [
        (json.dumps(RPC), json.dumps(RPC)),
        ("<|endoftext|>", "<|endoftext|>"),
        ("Content-Length: 2\r\n\r\n{}\u2028\0", "Content-Length: 2\r\n\r\n{}\u2028\0"),
        ("half \ud83d an emoji", "half \ufffd an emoji"),
    ],
    ids=["json-rpc", "special token", "a frame", "surrogate"],
)
def test_awkward_text_is_served_pruned_and_recalled_like_any_other(server, text, served):
    def history(text):
        step = Step(text, calls=[Call("rpc", "mcp", RPC, text * 200)])
        return write("anthropic", [Prompt(text), step, *tool_steps(0, 30)])

    server.request("session/delete", {"sessionKey": KEY})  # The last case's plan would suit the steps that they share.
    whole = server.request("compact/process", params_of(history(text), 200_000))["result"]
    assert whole["messages"] == history(served)
    assert (whole["origins"][0] is None) == (text != served)
    assert whole["outcome"] == ("unchanged" if text == served else "replayed")

    pruned = server.request("compact/process", params_of(history(text), 8000, stages=["old-tools"]))["result"]
    assert pruned["outcome"] == "planned" and text_of(served * 200) not in text_of(pruned["messages"])
    recalls = (
        server.request("archive/recall", {"sessionKey": KEY, "handle": h}) for h in handles_in(pruned["messages"])
    )
    assert any(served * 200 in answer["result"]["text"] for answer in recalls)
