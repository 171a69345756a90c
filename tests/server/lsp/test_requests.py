import json

import pytest

from tests.raw_server import frame, message
from tests.server.lsp.fake_service import act

DEEP = b"[" * 200_000 + b"]" * 200_000


def replay(messages, request_id=b"7"):
    """The id comes last, where it is hardest to find."""
    params = b'{"format":"f","messages":[%b]}' % messages
    return b'{"jsonrpc":"2.0","method":"compact/replay","params":%b,"id":%b}' % (params, request_id)


REFUSED = {
    "empty": (b"", None, -32700),
    "no JSON": (b"secret", None, -32700),
    "cut short": (b'{"jsonrpc":"2.0","id":"a","method":"compact/replay","params":{"x":"secret', "a", -32700),
    "cut after a nested id": (b'{"jsonrpc":"2.0","method":"m","params":{"x":1,"id":3}', None, -32700),
    "cut inside the id": (b'{"jsonrpc":"2.0","method":"m","id":12', None, -32700),
    "cut array": (b"[1,", None, -32700),
    "NaN": (replay(b'{"id":1,"text":"secret \\"id\\":2}","n":NaN}'), 7, -32700),
    "invalid UTF-8": (replay(b'"secret \xff"'), 7, -32700),
    "invalid UTF-8 far in": (replay(b'"' + "é".encode() * 50_000 + b'\xed\xa0\xbd"'), 7, -32700),
    "invalid UTF-8 in the id": (replay(b"", b'"\xff"'), None, -32700),
    "too deep": (replay(DEEP), 7, -32700),
    "a string": (b'"secret"', None, -32600),
    "null": (b"null", None, -32600),
    "an empty object": (b"{}", None, -32600),
    "a batch": (b"[%b]" % replay(b""), None, -32600),
    "a null id": (replay(b"", b"null"), None, -32600),
    "a boolean id": (replay(b"", b"true"), None, -32600),
    "a fractional id": (replay(b"", b"1.5"), None, -32600),
    "an id out of range": (replay(b"", b"1e999"), None, -32600),
    "an object id": (replay(b"", b"{}"), None, -32600),
    "no jsonrpc": (b'{"id":0,"method":"shutdown"}', 0, -32600),
    "wrong jsonrpc": (b'{"jsonrpc":"1.0","id":7,"method":"shutdown"}', 7, -32600),
    "no method": (message(id=7), 7, -32600),
    "a number for a method": (message(id=7, method=1), 7, -32600),
    "a second initialize": (message(id=7, method="initialize", params={}), 7, -32600),
    "a notification with an id": (message(id=7, method="compact/configure", params={}), 7, -32600),
    "exit with an id": (message(id=7, method="exit"), 7, -32600),
    "an unknown method": (message(id="", method="compact/nothing", params=["secret"]), "", -32601),
    "a method of the host": (message(id=7, method="host/summarize"), 7, -32601),
    "no params": (message(id=7, method="archive/recall"), 7, -32602),
    "params by position": (message(id=7, method="archive/recall", params=["secret"]), 7, -32602),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_request_gets_one_error(server, case):
    body, request_id, code = REFUSED[case]
    server.write(frame(body))
    answer = server.answer()
    assert (answer["jsonrpc"], answer["id"], answer["error"]["code"]) == ("2.0", request_id, code)
    assert "secret" not in answer["error"]["message"]


def test_invalid_params_name_the_path_and_what_was_expected(server):
    error = server.request("archive/recall", {**act("echo"), "offset": "secret"})["error"]
    assert error == {"code": -32602, "message": "Expected `int`, got `str` - at `$.offset`"}


@pytest.mark.parametrize("action", ["refuse", "refuse_in_group"])
def test_a_failure_is_passed_on(server, action):
    assert server.request("archive/recall", act(action, "Gone"))["error"] == {"code": 1002, "message": "Gone"}


@pytest.mark.parametrize(
    ("action", "kind"), [("crash", "KeyError"), ("panic", "Panic"), ("unencodable", "UnicodeEncodeError")]
)
def test_a_bug_is_named_by_its_type_alone(server, action, kind):
    error = server.request("archive/recall", act(action, "secret"))["error"]
    assert error == {"code": -32603, "message": f"Internal error: {kind}"}
    assert kind in server.stderr()


def test_a_bug_outside_any_request_is_logged_without_its_text(server):
    server.request("archive/recall", act("crash_aside", "secret"))
    assert "ValueError" in server.stderr()


def test_a_stray_print_goes_to_stderr(server):
    assert server.request("archive/recall", act("chatter", "stray words"))["result"]["text"] == "stray words"
    assert "stray words" in server.stderr()


def test_messages_come_back_byte_for_byte(server):
    messages = '{ "jsonrpc": "2.0", "id": 1, "method": "exit" },{"b":1.50,"a":"secret \\u00e9 😀","n":1e999}'.encode()
    server.write(frame(replay(messages)))
    assert b'"messages":[%b]' % messages in server.read_body()


@pytest.mark.parametrize(
    ("escapes", "text"),
    [
        (rb"\ud83d", "\ufffd"),
        (rb"\ud83d and more", "\ufffd and more"),
        (rb"\ude00", "\ufffd"),
        (rb"\ud83d\ud83d\ude00\ude00", "\ufffd😀\ufffd"),
        (rb"\\ud83d \ud83d", "\\ud83d \ufffd"),
    ],
)
def test_an_unpaired_surrogate_reads_as_the_replacement_character(server, escapes, text):
    server.write(frame(replay(b'"%b"' % escapes)))
    assert server.answer()["result"]["messages"] == [text]


def test_an_unknown_field_is_added_to_the_warnings(server):
    result = server.request("compact/replay", {"format": "f", "messages": [], "snapshots": "secret"})["result"]
    assert [warning["code"] for warning in result["warnings"]] == ["own", "unknown-field"]
    assert "`$.snapshots`" in result["warnings"][1]["message"]


@pytest.mark.parametrize(
    ("method", "params", "part"),
    [
        ("compact/configure", {"sessionKey": "echo", "bypassSummaries": "secret"}, "$.bypassSummaries"),
        ("compact/configure", {"sessionKey": "echo", "bypassSummaries": True, "bypass": "secret"}, "`$.bypass`"),
        ("compact/configure", {"sessionKey": "crash", "bypassSummaries": True}, "KeyError"),
        ("compact/nothing", {"text": "secret"}, "Unknown method"),
        ("archive/recall", act("echo", "secret"), "is a request"),
        ("$/cancelRequest", {"id": [1]}, "$.id"),
    ],
)
def test_a_bad_notification_goes_to_the_log(server, method, params, part):
    server.send(method=method, params=params)
    logged = server.read()
    assert logged["method"] == "window/logMessage"
    assert logged["params"]["type"] in (1, 2)
    assert part in logged["params"]["message"]
    assert "secret" not in logged["params"]["message"]


def test_what_needs_no_answer_gets_none(server):
    server.send(method="$/setTrace", params={"value": "off"})
    server.send(method="$/cancelRequest", params={"id": "never sent"})
    server.send(id="never asked", result="secret")
    server.send(id=None, error={"code": -32700, "message": "secret"})
    server.request("archive/recall", act("echo"))
    assert server.asides == []


def test_handlers_start_in_arrival_order(server):
    first, last = (message(id=name, method="archive/recall", params=act("note", name)) for name in ("first", "last"))
    between = message(method="compact/configure", params={"sessionKey": "note", "bypassSummaries": True})
    server.write(frame(first) + frame(between) + frame(last))
    assert {server.answer()["id"], server.answer()["id"]} == {"first", "last"}
    assert server.request("archive/recall", act("notes"))["result"]["text"] == "first configured last"


def test_a_waiting_request_blocks_nothing_and_can_be_cancelled(server):
    server.send(id=0, method="archive/recall", params=act("wait"))
    assert "result" in server.request("archive/recall", act("echo"))
    server.send(method="$/cancelRequest", params={"id": 0})
    server.send(method="$/cancelRequest", params={"id": 0})
    answer = server.answer()
    assert (answer["id"], answer["error"]["code"]) == (0, -32800)


def test_a_cancel_right_behind_its_request_is_honoured(server):
    request = message(id=7, method="archive/recall", params=act("wait"))
    server.write(frame(request) + frame(message(method="$/cancelRequest", params={"id": 7})))
    assert server.answer()["error"]["code"] == -32800


def test_a_cancel_does_not_break_into_shielded_work(server):
    server.send(id=7, method="archive/recall", params=act("commit", "committed"))
    server.request("archive/recall", act("echo"))
    server.send(method="$/cancelRequest", params={"id": 7})
    server.request("archive/recall", act("release"))
    assert server.answer()["result"]["text"] == "committed"


def test_large_requests_may_all_be_written_before_any_answer_is_read(server):
    messages = json.dumps("x" * 1_000_000).encode()
    server.write(b"".join(frame(replay(messages, b"%d" % number)) for number in range(5)))
    assert [server.answer()["id"] for _ in range(5)] == list(range(5))
