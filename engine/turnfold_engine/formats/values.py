"""Helpers that turn native JSON values into parts and text."""

from typing import Any

import msgspec
from msgspec.structs import replace

from turnfold_engine.base.parts import Kind, Marker, Outcome, Part, Path, Role, to_json
from turnfold_engine.formats.paths import get_path
from turnfold_protocol.limits import is_too_deep

TEXT_KINDS: dict[Role, Kind] = {"system": Kind.SYSTEM, "user": Kind.PROSE, "model": Kind.REPLY, "tool": Kind.CONTEXT}


def sorted_json(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()


def decoded(text: str) -> Any:
    """The value in a string of JSON. If the string does not parse, it is kept as free text."""
    try:
        return text if is_too_deep(encoded := text.encode()) else msgspec.json.decode(encoded)
    except msgspec.DecodeError:
        return text


def output_text(output: Any) -> str:
    return output if isinstance(output, str) else sorted_json(output)


def call(path: Path, call_id: str, name: str, value: Any, *, fixed: bool = False, marker: Marker | None = None) -> Part:
    """A call whose input is a JSON value, or free text."""
    text = value if isinstance(value, str) else to_json(value)
    return Part(Kind.CALL, path, text, call_id, name, value, fixed=fixed, marker=marker)


def encoded_call(path: Path, call_id: str, name: str, arguments: str) -> Part:
    """A call whose input is a string of JSON."""
    return Part(Kind.CALL, path, arguments, call_id, name, decoded(arguments))


def result(path: Path, text: str, call_id: str, name: str = "", is_error: bool | None = None) -> Part:
    """A result with its format's error flag, which is None if the message leaves it out."""
    outcome: Outcome = "unstated" if is_error is None else "failed" if is_error else "succeeded"
    return Part(Kind.RESULT, path, text, call_id, name, outcome=outcome, error_flag=bool(is_error))


def with_exit_code(part: Part, code: Any) -> Part:
    """An exit code states the outcome of a result that is not already known to have failed."""
    if type(code) is not int or part.outcome == "failed":
        return part
    return replace(part, outcome="failed" if code else "succeeded")


def made_by_code(part: Part, code_id: Any) -> Part:
    """If running code made a call, the call and its result pass the model by, and the code needs the result whole."""
    return replace(part, unseen=True, fixed=True, refers_to=(str(code_id),)) if code_id else part


def never_sent(parts: list[Part]) -> list[Part]:
    """The parts of a message that its host keeps, but leaves out of the request."""
    return [replace(part, unseen=True) for part in parts]


def has_gemini_signature(details: Any) -> bool:
    """Whether OpenRouter's `reasoning_details` carry the signature that Gemini needs with a step's calls."""
    return isinstance(details, list) and any(
        str(get_path(detail, "format")).startswith("google-gemini") and (detail.get("data") or detail.get("signature"))
        for detail in details
    )


def effective_role(role: Role, parts: list[Part]) -> Role:
    """Some formats send results in a user message. One that holds nothing else has the role "tool"."""
    return "tool" if role == "user" and parts and all(p.kind is Kind.RESULT or p.nested for p in parts) else role
