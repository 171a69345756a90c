import pytest

from tests.raw_server import frame
from tests.server.lsp.fake_service import act


def start(server, action, request_id=7):
    """Gives the server's request to the host."""
    server.send(id=request_id, method="archive/recall", params=act(action, "secret"))
    return server.read()


def test_the_host_follows_the_options(server):
    described = server.request("archive/recall", act("describe_host"))["result"]["text"]
    assert described == "summarize store_attachment price_attachment progress timeout_seconds 1.5"


@pytest.mark.parametrize(
    ("action", "method", "param", "result", "seen"),
    [
        ("summarize", "host/summarize", "maxChars", {"text": "secret", "model": "m"}, '{"text":"secret"}'),
        ("store", "host/storeAttachment", "data", {"link": "a.png"}, '{"link":"a.png"}'),
        ("price", "host/priceAttachment", "mediaType", {"tokens": 85}, '{"tokens":85}'),
    ],
)
def test_a_callback_is_a_request_to_the_host(server, action, method, param, result, seen):
    asked = start(server, action)
    assert (asked["jsonrpc"], asked["method"]) == ("2.0", method)
    assert param in asked["params"]
    server.send(id=asked["id"], result=result)
    assert server.answer()["result"]["text"] == seen


@pytest.mark.parametrize(
    ("members", "seen"),
    [
        (b',"result":null', "null"),
        (b',"result":{"text":"a"},"error":null', '{"text":"a"}'),
        (rb',"result":{"text":"cut \ud83d"}', '{"text":"cut \ufffd"}'),
        (rb',"result":{"text":"\ude00 cut"}', '{"text":"\ufffd cut"}'),
        (b',"result":"secret"', "raised"),
        (b',"result":{"text":5}', "raised"),
        (b',"result":{"text":"secret \xff"}', "raised"),
        (b',"result":{"text":secret}', "raised"),
        (b',"error":{"code":-32000,"message":"secret"}', "raised"),
        (b',"error":"secret"', "raised"),
        (b"", "raised"),
    ],
)
def test_any_answer_ends_the_wait(server, members, seen):
    asked = start(server, "summarize")
    server.write(frame(b'{"jsonrpc":"2.0","id":"%b"%b}' % (asked["id"].encode(), members)))
    assert server.answer()["result"]["text"] == seen


def test_a_time_out_cancels_the_request_and_a_late_answer_is_ignored(server):
    asked = start(server, "summarize_briefly")
    assert server.answer()["result"]["text"] == "timed out"
    assert server.asides == [{"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": asked["id"]}}]
    server.send(id=asked["id"], result={"text": "secret"})


def test_a_cancel_is_passed_on_to_the_host(server):
    asked = start(server, "summarize")
    server.send(method="$/cancelRequest", params={"id": 7})
    assert server.answer()["error"]["code"] == -32800
    assert [aside["params"] for aside in server.asides] == [{"id": asked["id"]}]


def test_the_ids_of_the_two_directions_are_apart(server):
    asked = start(server, "summarize")
    server.send(id=7, result={"text": "an answer to the client's own request"})
    server.send(id=asked["id"], method="archive/recall", params=act("wait"))
    server.send(method="$/cancelRequest", params={"id": asked["id"]})
    cancelled = server.answer()
    assert (cancelled["id"], cancelled["error"]["code"]) == (asked["id"], -32800)
    server.send(id=asked["id"], result={"text": "a"})
    assert server.answer()["result"]["text"] == '{"text":"a"}'


def test_progress_begins_reports_and_ends(server):
    server.request("archive/recall", act("progress", "0"))
    server.request("archive/recall", act("progress", "2"))
    assert {(aside["method"], aside["params"]["token"]) for aside in server.asides} == {("$/progress", "token")}
    assert [aside["params"]["value"] for aside in server.asides] == [
        {"kind": "begin", "title": "Summarising", "message": "0 of 2", "percentage": 0},
        {"kind": "report", "message": "1 of 2", "percentage": 50},
        {"kind": "end"},
    ]
