import json
from typing import Any

import msgspec
import pytest
from msgspec import Raw

from docgen.examples import EXAMPLES
from turnfold_protocol.base import Wire
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.decoding import decode_params
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.methods import METHODS
from turnfold_protocol.settings import Convention, Pin

REQUIRED = {"sessionKey": "s", "format": "turns", "messages": [], "contextLimit": 1000}


def decode(**fields):
    return decode_params(ProcessParams, json.dumps(REQUIRED | fields).encode())


def refusal(raw):
    with pytest.raises(TurnfoldError) as raised:
        decode_params(ProcessParams, raw)
    assert raised.value.code == ErrorCode.INVALID_PARAMS
    return raised.value.message


@pytest.mark.parametrize("name", EXAMPLES)
def test_good_params_read_as_msgspec_reads_them(name):
    raw = msgspec.json.encode(EXAMPLES[name].params)
    assert decode_params(METHODS[name].params, raw) == (msgspec.json.decode(raw, type=METHODS[name].params), [])


def test_messages_keep_their_bytes_and_are_not_looked_into():
    raw = b'{"sessionKey":"s","format":"f","contextLimit":1,"messages":[{ "odd" : 1.50, "no":null }, null]}'
    params, notices = decode_params(ProcessParams, raw)
    assert [bytes(message) for message in params.messages] == [b'{ "odd" : 1.50, "no":null }', b"null"]
    assert notices == []


@pytest.mark.parametrize(
    ("fields", "path", "closest"),
    [
        ({"reserveToken": 5}, "reserveToken", "reserveTokens"),
        ({"reserve_tokens": None}, "reserve_tokens", "reserveTokens"),
        ({"attachments": {"key": "k", "maxbytes": 1}}, "attachments.maxbytes", "maxBytes"),
        ({"pins": [3, "bash", {"callID": "c1"}]}, "pins[2].callID", "callId"),
        ({"conventions": {"cat": {"kinds": "read"}}}, "conventions.cat.kinds", "kind"),
    ],
)
def test_an_unknown_field_is_named_with_the_closest_known_one(fields, path, closest):
    [notice] = decode(**fields)[1]
    assert notice.code == "unknown-field"
    assert notice.message == f"Unknown field `$.{path}` was ignored; the closest known field is `{closest}`"


def test_warnings_are_few_and_short():
    params, notices = decode(pins=[{"x" * 5000: 1}] * 500)
    assert len(params.pins) == 500
    assert len(notices) == 20
    assert len(notices[0].message) < 200


def test_null_reads_as_absent_at_any_depth():
    params, notices = decode(
        providerReportedTokens=None, preset=None, conventions={"cat": {"kind": None}}, pins=[{"index": 1, "tool": None}]
    )
    assert (params, notices) == (decode(conventions={"cat": {}}, pins=[{"index": 1}])[0], [])
    assert (params.conventions, params.pins) == ({"cat": Convention()}, (Pin(index=1),))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"contextLimit": "big"}, "Expected `int`, got `str` - at `$.contextLimit`"),
        ({"contextLimit": None}, "Expected `int`, got `null` - at `$.contextLimit`"),
        ({"contextLimit": True}, "Expected `int`, got `bool` - at `$.contextLimit`"),
        ({"contextLimit": 0}, "Expected `int` >= 1 - at `$.contextLimit`"),
        ({"messages": {"role": "user"}}, "Expected `array`, got `object` - at `$.messages`"),
        ({"base": {"revision": "r"}}, "Object missing required field `keep` - at `$.base`"),
        ({"pins": [{"index": [1]}]}, "Expected `int | null`, got `array` - at `$.pins[0].index`"),
        ({"preset": "heavy"}, "Expected one of `auto`, `light`, `max`, `moderate` - at `$.preset`"),
    ],
)
def test_a_bad_field_is_named_with_what_was_expected(fields, message):
    assert refusal(json.dumps(REQUIRED | fields).encode()) == message


@pytest.mark.parametrize(
    ("raw", "part"),
    [
        (b"null", "missing required field `sessionKey`"),
        (b"[1]", "got `array`"),
        (b'{"sessionkey":"s"}', "Unknown field `$.sessionkey`"),
        (b'{"contextLimit":1e999}', "out of range"),
        pytest.param(b'{"messages":' + b"[" * 200_000 + b"]" * 200_000 + b"}", "nested too deeply", id="deep"),
    ],
)
def test_unusable_params_are_refused(raw, part):
    assert part in refusal(raw)


def test_fields_that_take_any_json_are_kept_whole():
    class Loose(Wire):
        raw: Raw
        anything: Any
        table: dict[str, Any]

    value = {"a": [1, {"b": None}]}
    params, notices = decode_params(Loose, json.dumps({"raw": value, "anything": value, "table": value}).encode())
    assert (json.loads(bytes(params.raw)), params.anything, params.table, notices) == (value, value, value, [])


def test_an_unknown_field_that_resembles_none_gets_no_suggestion():
    [notice] = decode(colour=1)[1]
    assert notice.message == "Unknown field `$.colour` was ignored"
