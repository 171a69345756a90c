"""What passes a stated limit is refused, by a server that has little memory, and that then goes on serving."""

import json
import sys

import psutil
import pytest

from tests.raw_server import RawServer, frame
from tests.resilience.chats import chat, params
from turnfold_protocol.limits import MAX_DEPTH, MAX_FRAME_BYTES, MAX_MESSAGES, MAX_VALUES

MEMORY_CAP = 768 * 2**20
COMMAND = [sys.executable, "-m", "turnfold_server", "serve"]
PROMPT = b'{"role":"user","items":[{"kind":"text","text":"Hi"}]}'


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with RawServer(COMMAND) as server:
        if sys.platform == "linux":
            psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield server.initialize(stateDir=str(tmp_path_factory.mktemp("state")), tokenizer="estimate")


@pytest.fixture
def server(capped):
    yield capped
    assert capped.request("compact/process", params("alive", chat("wombat")))["result"]["fits"]


def request(messages, more=b""):
    """The id comes last, where it is hardest to find."""
    fields = b'"sessionKey":"chat","format":"turns","contextLimit":4000,"messages":[%b]%b' % (messages, more)
    return b'{"jsonrpc":"2.0","method":"compact/process","params":{%b},"id":7}' % fields


def refusal(server, body):
    server.write(frame(body))
    answer = server.answer()
    assert answer["id"] == 7
    return answer["error"]["code"], answer["error"]["message"]


def nested(depth, opening=b"[", closing=b"]"):
    return opening * depth + b"0" + closing * depth


def step(depth):
    call = b'{"kind":"tool","callId":"c","name":"bash","input":%b,"output":"%b"}'
    return b'{"role":"assistant","items":[%b]}' % (call % (nested(depth - 3, b'{"a":', b"}"), b"word " * 9000))


def write_filler(server, length):
    for start in range(0, length, 2**20):
        server.write(b"x" * min(2**20, length - start))


def test_an_oversized_frame_is_refused_before_it_has_been_sent(server):
    head = b'{"jsonrpc":"2.0","id":7,"method":"compact/process","params":"'
    server.write(b"Content-Length: %d\r\n\r\n%b" % (MAX_FRAME_BYTES + 1, head))
    answer = server.answer()
    assert (answer["id"], answer["error"]["code"]) == (7, -32600)
    assert str(MAX_FRAME_BYTES) in answer["error"]["message"]
    write_filler(server, MAX_FRAME_BYTES + 1 - len(head))


def test_an_oversized_frame_is_answered_under_an_id_that_comes_last(server):
    head, tail = request(b'"|"').split(b"|")
    server.write(b"Content-Length: %d\r\n\r\n%b" % (len(head) + MAX_FRAME_BYTES + len(tail), head))
    write_filler(server, MAX_FRAME_BYTES)
    server.write(tail)
    assert server.answer()["id"] == 7


def test_too_many_messages(server):
    code, message = refusal(server, request(b",".join([PROMPT] * (MAX_MESSAGES + 1))))
    assert code == -32602
    assert f"at most {MAX_MESSAGES}" in message and "$.messages" in message


def test_too_many_messages_over_two_calls(server):
    revision = server.request("compact/process", params("chat", [json.loads(PROMPT)]))["result"]["revision"]
    base = b',"base":{"revision":"%b","keep":1}' % revision.encode()
    assert f"at most {MAX_MESSAGES}" in refusal(server, request(b",".join([PROMPT] * MAX_MESSAGES), base))[1]


def test_too_many_pins(server):
    assert "$.pins" in refusal(server, request(PROMPT, b',"pins":[%b0]' % (b"0," * MAX_MESSAGES)))[1]


@pytest.mark.parametrize("value", [b"0,", b'{"a":[]},'])
def test_too_many_values(server, value):
    body = request(b'{"role":"user","items":[],"payload":[%b0]}' % (value * (60_000_000 // len(value))))
    assert refusal(server, body) == (-32600, f"The message has too many values: the limit is {MAX_VALUES}")


def test_commas_in_a_text_are_no_values(server):
    server.write(frame(request(PROMPT, b',"unknown":"%b"' % (b'\\\\\\",[' * MAX_VALUES))))
    assert server.answer()["result"]["outcome"] == "unchanged"


def test_a_message_at_the_deepest_is_pruned_like_any_other(server):
    server.write(frame(request(b",".join([PROMPT, step(MAX_DEPTH), PROMPT]))))
    result = server.answer()["result"]
    assert (result["outcome"], result["fits"]) == ("planned", True)


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 600, 980, 990, 1000, 500_000])
def test_too_deep_a_message(server, depth):
    code, message = refusal(server, request(b",".join([PROMPT, step(depth)])))
    assert code in (-32602, -32700)
    assert "nested" in message and str(MAX_DEPTH) in message


def test_too_deep_arguments(server):
    asked = {"sessionKey": "chat", "name": "compress", "arguments": json.loads(nested(MAX_DEPTH + 1))}
    assert server.request("kernel/callTool", asked)["error"]["message"].endswith("deep - at `$.arguments`")


@pytest.mark.parametrize("depth", [300, 450, 700, 950, 5000])
def test_depth_inside_a_string_is_only_text(server, depth):
    arguments = nested(depth, b'{"a":', b"}").decode()
    call = {"id": "c", "type": "function", "function": {"name": "bash", "arguments": arguments}}
    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Error: " + "word " * 9000},
        {"role": "user", "content": "Go on"},
    ]
    assert "result" in server.request("kernel/processTurn", params("text", messages, format="openai-chat"))
    for name in ("compress", "recall"):
        asked = {"sessionKey": "text", "name": name, "arguments": arguments}
        assert server.request("kernel/callTool", asked)["result"]["isError"]


def test_a_header_with_no_empty_line_ends_the_process_while_stdin_is_open():
    with RawServer(COMMAND) as server:
        server.write(b"Content-Length: 2\r\n{}")
        assert server.exit_code() == 1
        assert server.stderr() == "turnfold: cannot read a frame from stdin: expected an empty line after the headers\n"
