"""Native values as the parts, text and media that a model sees."""

import re
from base64 import b64encode
from collections.abc import Container
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path, Role, to_json
from turnfold_protocol.limits import is_too_deep

ANY_IMAGE = "image/*"
ANY_FILE = "application/octet-stream"

TEXT_KINDS: dict[Role, Kind] = {"system": Kind.SYSTEM, "user": Kind.PROSE, "model": Kind.REPLY, "tool": Kind.CONTEXT}

UNSEEN_FIELD = re.compile(r"cache_control|providerOptions|encrypted_\w+|signature|thought_?[sS]ignature")
BLOB = re.compile(r"data:[^,\s]*;base64,\S*|[A-Za-z0-9+/_-]{256,}={0,2}")


def sorted_json(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()


def output_text(output: Any) -> str:
    return output if isinstance(output, str) else sorted_json(output)


def opaque_text(node: Json, bookkeeping: Container[str] = ()) -> str:
    """JSON that is fit to count and hash: no markers, ciphertext or base64, nor the top-level fields named."""
    return sorted_json(_legible({key: value for key, value in node.items() if key not in bookkeeping}))


def _legible(value: Any) -> Any:
    if isinstance(value, list):
        return [_legible(inner) for inner in value]
    if not isinstance(value, dict):
        return "" if isinstance(value, str) and BLOB.fullmatch(value) else value
    return {
        key: _legible(inner)
        for key, inner in value.items()
        if inner is not None and not UNSEEN_FIELD.fullmatch(key) and (key, value.get("type")) != ("data", "base64")
    }


def call(path: Path, call_id: str, name: str, value: Any, *, fixed: bool = False, marker: Any = None) -> Part:
    """A call whose input is a JSON value, or free text."""
    text = value if isinstance(value, str) else to_json(value)
    return Part(Kind.CALL, path, text, call_id, name, value, fixed=fixed, marker=marker)


def encoded_call(path: Path, call_id: str, name: str, arguments: str) -> Part:
    """A call whose input is a string of JSON, if the model wrote it well."""
    try:
        value = arguments if is_too_deep(encoded := arguments.encode()) else msgspec.json.decode(encoded)
    except msgspec.DecodeError:
        value = arguments
    return Part(Kind.CALL, path, arguments, call_id, name, value)


def side(role: Role, parts: list[Part]) -> Role:
    """For formats that send results as the user: a message with nothing else is the tools' turn."""
    return "tool" if role == "user" and parts and all(p.kind is Kind.RESULT or p.nested for p in parts) else role


def linked_media(url: str, media_type: str, name: str | None = None, detail: str | None = None) -> Media:
    """A URL or a file id. A data URL is read as the data that it holds."""
    if not url.startswith("data:"):
        return Media(media_type, url=url, name=name, detail=detail)
    header, _, body = url.partition(",")
    declared, *parameters = header.removeprefix("data:").split(";")
    data = body if "base64" in parameters else b64encode(unquote_to_bytes(body)).decode()
    return Media(declared or media_type, data, name=name, detail=detail)


def inline_media(data: str, media_type: str, name: str | None = None) -> Media:
    """Base64, which hosts also send wrapped in a data URL."""
    return linked_media(data, media_type, name) if data.startswith("data:") else Media(media_type, data, name=name)


def text_media(text: str, name: str | None) -> Media:
    return Media("text/plain", b64encode(text.encode()).decode(), name=name)
