"""Helpers that turn native JSON values into parts and text."""

import re
from collections.abc import Container
from typing import Any

import msgspec
from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Outcome, Part, Path, Role, to_json
from turnfold_protocol.limits import is_too_deep

TEXT_KINDS: dict[Role, Kind] = {"system": Kind.SYSTEM, "user": Kind.PROSE, "model": Kind.REPLY, "tool": Kind.CONTEXT}

UNCOUNTED_FIELD = re.compile(r"cache_control|providerOptions|encrypted_\w+|signature|thought_?[sS]ignature")
BLOB = re.compile(r"data:[^,\s]*;base64,\S*|[A-Za-z0-9+/_-]{256,}={0,2}")


def sorted_json(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()


def output_text(output: Any) -> str:
    return output if isinstance(output, str) else sorted_json(output)


def opaque_text(node: Json, bookkeeping: Container[str] = ()) -> str:
    """The node as JSON to count and hash, without cache markers, ciphertext, base64 or the `bookkeeping` fields."""
    return sorted_json(_without_blobs({key: value for key, value in node.items() if key not in bookkeeping}))


def _without_blobs(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_blobs(inner) for inner in value]
    if not isinstance(value, dict):
        return "" if isinstance(value, str) and BLOB.fullmatch(value) else value
    return {
        key: _without_blobs(inner)
        for key, inner in value.items()
        if inner is not None and not UNCOUNTED_FIELD.fullmatch(key) and (key, value.get("type")) != ("data", "base64")
    }


def call(path: Path, call_id: str, name: str, value: Any, *, fixed: bool = False, marker: Any = None) -> Part:
    """A call whose input is a JSON value, or free text."""
    text = value if isinstance(value, str) else to_json(value)
    return Part(Kind.CALL, path, text, call_id, name, value, fixed=fixed, marker=marker)


def encoded_call(path: Path, call_id: str, name: str, arguments: str) -> Part:
    """A call whose input is a string of JSON. If the string does not parse, it is kept as free text."""
    try:
        value = arguments if is_too_deep(encoded := arguments.encode()) else msgspec.json.decode(encoded)
    except msgspec.DecodeError:
        value = arguments
    return Part(Kind.CALL, path, arguments, call_id, name, value)


def result(path: Path, text: str, call_id: str, name: str = "", is_error: bool | None = None) -> Part:
    """A result with its format's error flag, which is None if the message leaves it out."""
    outcome: Outcome = "unstated" if is_error is None else "failed" if is_error else "succeeded"
    return Part(Kind.RESULT, path, text, call_id, name, outcome=outcome, error_flag=bool(is_error))


def with_exit_code(part: Part, code: Any) -> Part:
    """An exit code states the outcome of a result that is not already known to have failed."""
    if type(code) is not int or part.outcome == "failed":
        return part
    return replace(part, outcome="failed" if code else "succeeded")


def effective_role(role: Role, parts: list[Part]) -> Role:
    """Some formats send results in a user message. One that holds nothing else has the role "tool"."""
    return "tool" if role == "user" and parts and all(p.kind is Kind.RESULT or p.nested for p in parts) else role
