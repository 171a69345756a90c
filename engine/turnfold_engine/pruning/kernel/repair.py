"""Repairs a model's malformed tool arguments when their meaning is unambiguous. Cut-off JSON is never completed."""

import json
import re
from typing import Any

from turnfold_engine.base.data import load
from turnfold_engine.base.parts import Json
from turnfold_protocol.kernel import CompressRange
from turnfold_protocol.limits import is_too_deep

_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")
_REF = re.compile(r"[\W_]*(m|msg|message|b|block)?[\W_]*0*(\d{1,12})[\W_]*", re.IGNORECASE)
_SPAN = re.compile(r"([mb]\d+) ?(?:to|-|\u2013|\.\.) ?([mb]\d+)", re.IGNORECASE)  # as a nudge writes a range
_OBJECT_START = re.compile(r'\{\s*"(?:handle|query|offset)"')
_CUT_ESCAPE = re.compile(r"\\?u[0-9a-fA-F]{0,4}\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ALIASES = load("aliases.toml", dict[str, list[str]])
_CALL_KEYS = {"name", *_ALIASES["arguments"]}
_MOST_WRAPPINGS = 3
_MOST_REF_CHARS = 40
_NOT_JSON = "they are not JSON"


class Unreadable(Exception):
    """The arguments cannot be repaired. The model reads the message, as `$cause` in "error.unreadable"."""


def compress_ranges(arguments: Any) -> list[CompressRange]:
    value = outer = _unwrapped(arguments)
    if not value:
        raise Unreadable("they are empty")
    if isinstance(value, dict) and (listed := _field(value, "ranges")) is not None:
        value = listed
    value = _entry(value)
    entries = [_entry(entry) for entry in value] if isinstance(value, list) else [value]
    if len(entries) == 1 and isinstance(outer, dict) and isinstance(entries[0], dict):
        entries = [outer | entries[0]]  # a summary given beside the only range belongs to that range
    return [_range(entry, number) for number, entry in enumerate(entries, 1)]


def named_arguments(arguments: Any, main: str) -> tuple[str, int]:
    """Read a tool's one text argument and its offset. The model may send the text alone, with no object around it."""
    try:
        value = _unwrapped(arguments)
    except Unreadable:
        value = {} if _OBJECT_START.match(_text(arguments)) else arguments
    if not isinstance(value, dict):
        return (_text(value) if isinstance(value, str) else _text(arguments)), 0
    offset = _text(_field(value, "offset"))
    return _text(_field(value, main)), int(offset) if offset.isdecimal() and len(offset) < 16 else 0


def normalize_ref(ref: str) -> str:
    """`M012`, `[m12]`, `message 12` and `12` are all m12. Anything else is left as it is."""
    found = _REF.fullmatch(ref) if len(ref) <= _MOST_REF_CHARS else None
    return f"{(found[1] or 'm')[0].lower()}{found[2]}" if found else ref


def _unwrapped(arguments: Any) -> Any:
    """Some models send the whole call as its arguments."""
    value = _parsed(arguments)
    inner = _field(value, "arguments") if isinstance(value, dict) and value.keys() <= _CALL_KEYS else None
    return value if inner is None else _parsed(inner)


def _entry(value: Any) -> Any:
    span = _SPAN.fullmatch(value.strip()) if isinstance(value, str) else None
    return {"startRef": span[1], "endRef": span[2]} if span else _parsed(value)


def _parsed(value: Any) -> Any:
    """Decode JSON that was sent as a string, perhaps in a code fence or with raw line breaks in its strings."""
    for _ in range(_MOST_WRAPPINGS):
        if not (isinstance(value, str) and value):
            break
        if is_too_deep(value.encode(errors="replace")):
            raise Unreadable(_NOT_JSON)
        try:
            value = json.loads(_FENCE.sub("", value), strict=False, object_pairs_hook=_object)
        except ValueError as error:
            is_cut = isinstance(error, json.JSONDecodeError) and _is_cut(error)
            raise Unreadable("the JSON is cut off" if is_cut else _NOT_JSON) from None
    return value


def _is_cut(error: json.JSONDecodeError) -> bool:
    if error.msg.startswith("Invalid \\u"):
        return bool(_CUT_ESCAPE.fullmatch(error.doc, error.pos))
    return error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()) > 0


def _object(pairs: list[tuple[str, Any]]) -> Json:
    """Reject a key with two values. Two ranges written as one object would otherwise be read as the last alone."""
    read = dict(pairs)
    if any(read[key] is not value and read[key] != value for key, value in pairs):
        raise Unreadable("a field is given twice")
    return read


def _range(entry: Any, number: int) -> CompressRange:
    if not isinstance(entry, dict):
        raise Unreadable(f"range {number} is not an object")
    summaries = [value for key, value in entry.items() if _normalize_key(key) == "summary" and value is not None]
    if len(set(map(_text, summaries))) > 1:
        raise Unreadable(f"range {number} has two summaries")
    if isinstance(_field(entry, "summary"), dict):
        raise Unreadable(f"the summary of range {number} is an object, not a string")
    fields = {name: _text(_field(entry, name)) for name in ("startRef", "endRef", "summary", "topic")}
    if missing := [name for name, text in fields.items() if not text and name != "topic"]:
        raise Unreadable(f"range {number} has no {' or '.join(missing)}")
    start, end, summary, topic = fields.values()
    return CompressRange(start_ref=start, end_ref=end, summary=summary, topic=topic)


def _field(entry: Json, name: str) -> Any:
    given = {_normalize_key(key): value for key, value in entry.items() if value is not None}
    return next((given[alias] for alias in _ALIASES[name] if alias in given), None)


def _normalize_key(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


def _text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        value = "\n".join(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    is_scalar = isinstance(value, str | int) and not isinstance(value, bool)
    return _SURROGATE.sub("\ufffd", str(value)).strip() if is_scalar else ""
