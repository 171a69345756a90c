"""Reads blocks whose content Turnfold does not rewrite: what they cost, and what they are tied to."""

import re
from collections.abc import Container, Iterator
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path
from turnfold_engine.formats.classes import BLOCKS
from turnfold_engine.formats.media import ANY_FILE, inline_media
from turnfold_engine.formats.values import call, sorted_json

# Digests cover the text that these two leave, so neither may change.
_UNHASHED_FIELD = re.compile(r"cache_control|providerOptions|encrypted_\w+|signature|thought_?[sS]ignature")
_BLOB = re.compile(r"data:[^,\s]*;base64,\S*|[A-Za-z0-9+/_-]{256,}={0,2}")

_ENVELOPE_CHARS = 300  # about what the signature of an empty thought takes
_MEDIA_TYPE_FIELDS = ("media_type", "mediaType", "mime_type", "mimeType")


def opaque(path: Path, node: Json, bookkeeping: Container[str] = ()) -> Part:
    """A part for any block. It is taken to depend on whatever its fields with names like `tool_use_id` name."""
    ids = {key: value for key, value in node.items() if value and isinstance(value, str)}
    return Part(
        Kind.OPAQUE,
        path,
        opaque_text(node, bookkeeping),
        ciphertext=ciphertext_in(node),
        embedded=media_in(node),
        item_id=ids.get("id", ""),
        refers_to=tuple(value for key, value in ids.items() if key.endswith(("_id", "Id", "ID"))),
    )


def opaque_text(node: Json, bookkeeping: Container[str] = ()) -> str:
    """The node as JSON to count and hash, without cache markers, ciphertext, base64 or the `bookkeeping` fields."""
    return sorted_json(_without_blobs({key: value for key, value in node.items() if key not in bookkeeping}))


def reclassed(block: Part, **changes: Any) -> Part:
    """An opaque part read more closely. It keeps its digest, so the plans stored for it still match."""
    return replace(block, hashed_as=block, **changes)


def with_beside(part: Part, fields: Json) -> Part:
    """Adds the cost of fields that the model reads. As a part of their own, they would move stored plans' positions."""
    ciphertext, embedded = part.ciphertext + ciphertext_in(fields), (*part.embedded, *media_in(fields))
    return replace(part, beside=opaque_text(fields), ciphertext=ciphertext, embedded=embedded)


def hosted_call(block: Part, call_id: str, name: str, arguments: Any) -> Part:
    read = call(block.path, call_id, name, arguments, fixed=True, marker=block.marker)
    return replace(read, hosted=True, ciphertext=block.ciphertext, hashed_as=block)


def hosted_result(block: Part, call_id: str, *, failed: bool) -> Part:
    outcome = "failed" if failed else "succeeded"
    return reclassed(block, kind=Kind.RESULT, call_id=call_id, outcome=outcome, hosted=True, fixed=True)


def objects_in(value: Any) -> Iterator[Json]:
    """Every object in a JSON value, outer ones first, in order."""
    waiting = [value]
    while waiting:
        match waiting.pop():
            case dict(node):
                yield node
                waiting += reversed(node.values())
            case list(items):
                waiting += reversed(items)


def ciphertext_in(value: Any) -> int:
    """The characters of encrypted content in a JSON value. Some hosts keep two copies, which count once."""
    found = {text for node in objects_in(value) for key, text in node.items() if _is_ciphertext(node, key)}
    return sum(map(signature_length, found))


def signature_length(signature: Any) -> int:
    """The characters of encrypted content in one signature, or 0 if it is absent."""
    return max(0, len(signature) - _ENVELOPE_CHARS) if isinstance(signature, str) else 0


def media_in(value: Any) -> tuple[Media, ...]:
    """The base64 in a JSON value that `opaque_text` leaves out, other than ciphertext."""
    return tuple(
        inline_media(text, next((node[key] for key in _MEDIA_TYPE_FIELDS if isinstance(node.get(key), str)), ANY_FILE))
        for node in objects_in(value)
        for field, held in node.items()
        for text in (held if isinstance(held, list) else [held])
        if isinstance(text, str) and not _is_ciphertext(node, field) and not _UNHASHED_FIELD.fullmatch(field)
        if _is_base64_source(node, field) or _BLOB.fullmatch(text)
    )


def _is_ciphertext(node: Json, key: str) -> bool:
    is_named = key in BLOCKS.ciphertext_fields or (key == "data" and node.get("type") in BLOCKS.ciphertext_types)
    return is_named and isinstance(node[key], str)


def _is_base64_source(node: Json, key: str) -> bool:
    return key == "data" and node.get("type") == "base64"


def _without_blobs(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_blobs(inner) for inner in value]
    if not isinstance(value, dict):
        return "" if isinstance(value, str) and _BLOB.fullmatch(value) else value
    return {
        key: _without_blobs(inner)
        for key, inner in value.items()
        if inner is not None and not _UNHASHED_FIELD.fullmatch(key) and not _is_base64_source(value, key)
    }
