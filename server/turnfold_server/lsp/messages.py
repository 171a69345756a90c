"""JSON-RPC messages to and from a frame's body, by msgspec. Params and results stay `Raw`.

pygls' own reader misreads a tool input that has a `jsonrpc` key, answers nothing that it cannot parse,
and is a hundred times slower on a long conversation.
"""

import codecs
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, Raw, Struct

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.frames import OversizedFrame
from turnfold_protocol.limits import MAX_DEPTH, MAX_VALUES, has_too_many_values
from turnfold_protocol.surrogates import mend
from turnfold_server.lsp.salvage import Members, members_of, members_of_stream

Id = int | str

_NULL = Raw(b"null")
_UTF8_CHUNK_BYTES = 1 << 15


class Call(NamedTuple):
    id: Id | None  # None for a notification
    method: str
    params: Raw


class Answer(NamedTuple):
    id: Id | None
    result: Raw
    failure: str | None


class Malformed(NamedTuple):
    id: Id | None
    has_method: bool
    error: TurnfoldError


Message = Call | Answer | Malformed


class _Envelope(Struct):
    """Loosely typed, so that one bad member does not hide the id."""

    jsonrpc: Any = None
    id: Any = UNSET
    method: Any = UNSET
    params: Raw = _NULL
    result: Raw = Raw()
    error: Any = None


_decode_envelope = msgspec.json.Decoder(_Envelope).decode


def encode_message(**members: Any) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", **members})


def decode_message(body: bytes) -> Message:
    if has_too_many_values(body):
        return _salvage(body, ErrorCode.INVALID_REQUEST, f"The message has too many values: the limit is {MAX_VALUES}")
    try:
        _check_utf8(body)
        return _classify(_parse(body))
    except msgspec.ValidationError as error:
        return _salvage(body, ErrorCode.INVALID_REQUEST, f"Send one JSON-RPC message in each frame: {error}")
    except msgspec.DecodeError as error:
        return _salvage(body, ErrorCode.PARSE_ERROR, str(error))
    except UnicodeDecodeError:
        return _salvage(body, ErrorCode.PARSE_ERROR, "The message is not valid UTF-8")
    except MemoryError:
        return _salvage(body, ErrorCode.INTERNAL_ERROR, "The server has too little memory to read the message")
    except RecursionError:
        return _salvage(body, ErrorCode.PARSE_ERROR, f"The message is nested too deeply: the limit is {MAX_DEPTH}")


def refuse_oversized(frame: OversizedFrame) -> Malformed:
    """Reads no more of the frame than it needs."""
    return _malformed(members_of_stream(frame.pieces), TurnfoldError(ErrorCode.INVALID_REQUEST, str(frame)))


def _check_utf8(body: bytes) -> None:
    """msgspec lets any bytes through inside `Raw`. Chunks keep the text, which nobody wants, in the CPU's cache."""
    if not body.isascii():
        chunks = (body[start : start + _UTF8_CHUNK_BYTES] for start in range(0, len(body), _UTF8_CHUNK_BYTES))
        for _ in codecs.iterdecode(chunks, "utf-8"):
            pass


def _parse(body: bytes) -> _Envelope:
    try:
        return _decode_envelope(body)
    except msgspec.DecodeError:
        # msgspec refuses an unpaired surrogate, high or low, inside `Raw` too, and under several wordings.
        # Reading as `Raw` first makes bad syntax a parse error, even in what is no object.
        return _decode_envelope(msgspec.json.decode(mend(body), type=Raw))


def _classify(envelope: _Envelope) -> Message:
    message_id = _valid_id(envelope.id)
    has_method = envelope.method is not UNSET
    if not has_method and (envelope.result or envelope.error is not None):
        return Answer(message_id, envelope.result, _describe_failure(envelope.error))
    if envelope.jsonrpc != "2.0":
        problem = 'Expected "2.0" - at `$.jsonrpc`'
    elif envelope.id is not UNSET and message_id is None:
        problem = "Expected `int | str` - at `$.id`"
    elif not isinstance(envelope.method, str):
        problem = "Expected `str` - at `$.method`"
    else:
        return Call(message_id, envelope.method, envelope.params)
    return Malformed(message_id, has_method, TurnfoldError(ErrorCode.INVALID_REQUEST, problem))


def _valid_id(value: object) -> Id | None:
    return value if isinstance(value, Id) and not isinstance(value, bool) else None


def _describe_failure(error: object) -> str | None:
    match error:
        case None:
            return None
        case {"message": str(message)}:
            return message
        case _:
            return "The host answered with an error"


def _salvage(body: bytes, code: ErrorCode, problem: str) -> Malformed:
    return _malformed(members_of(body), TurnfoldError(code, problem))


def _malformed(members: Members, error: TurnfoldError) -> Malformed:
    return Malformed(_valid_id(members.get(b"id")), b"method" in members, error)
