"""Params from JSON to their type, with a warning for each unknown field."""

from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct, inspect

from turnfold_protocol.base import Notice, Wire
from turnfold_protocol.errors import ErrorCode, TurnfoldError, invalid_params
from turnfold_protocol.limits import MAX_DEPTH, MAX_MESSAGES, is_too_deep

Params = TypeVar("Params", bound=Wire)

_MAX_NOTICES = 20
_MAX_NAME_CHARS = 80

_Level = dict[str, Raw] | list[Raw] | str | int | float | bool | None
_decode_level = msgspec.json.Decoder(_Level).decode
# Two levels at once, so that one pass finds every field's name and splits `messages`.
_decode_fields = msgspec.json.Decoder(dict[str, _Level] | None).decode


def decode_params(params_type: type[Params], raw: Raw | bytes) -> tuple[Params, list[Notice]]:
    """`Raw` messages are views of `raw`, not copies. Null reads as absent, for the params or an optional field."""
    notices: list[Notice] = []
    try:
        fields = _tidy_struct(_decode_fields(raw) or {}, params_type, "", notices)
        return msgspec.convert(fields, params_type), notices
    except msgspec.ValidationError as error:
        # A field that is missing is often there under a misspelt name.
        message = ". ".join([str(error), *(notice.message for notice in notices)])
        problem, _, path = message.partition(" - at `$.")  # msgspec gives the path only as text
        if path and not notices:
            raise invalid_params(path.removesuffix("`"), problem) from None
        raise TurnfoldError(ErrorCode.INVALID_PARAMS, message) from None
    except RecursionError:
        raise TurnfoldError(
            ErrorCode.INVALID_PARAMS, f"The params are nested too deeply: the limit is {MAX_DEPTH}"
        ) from None


def shorten(name: str) -> str:
    """A name that the client chose, at a length fit to quote."""
    return name if len(name) <= _MAX_NAME_CHARS else f"{name[:_MAX_NAME_CHARS]}…"


def _tidy_struct(given: dict[str, Any], struct: type[Struct], prefix: str, notices: list[Notice]) -> dict[str, Any]:
    known, plain = _fields(struct), _plain_fields(struct)
    kept = {}
    for name, value in given.items():
        if field := known.get(name):
            if name in plain and isinstance(value, str | int | float):  # Most are, and need no more than `convert`.
                kept[name] = value
            elif field.required or not _is_null(value):
                kept[name] = _tidy(value, field.type, prefix + name, notices)
        elif len(notices) < _MAX_NOTICES:
            notices.append(_unknown_field(prefix, shorten(name), list(known)))
    return kept


def _tidy(value: Any, expected: inspect.Type, path: str, notices: list[Notice]) -> Any:
    """Opens `value` as far as its type goes. What does not fit the type is left for `msgspec.convert` to refuse."""
    choices = _choices(expected)
    match choices:
        case [inspect.RawType()]:
            return value if isinstance(value, Raw) else Raw(msgspec.json.encode(value))
        case [inspect.AnyType()]:
            if is_too_deep(document := msgspec.json.encode(value)):
                raise invalid_params(path, f"Expected a value nested at most {MAX_DEPTH} deep")
            return msgspec.json.decode(document)
    if isinstance(value, Raw):
        value = _decode_level(value)
    if isinstance(value, list | dict) and len(value) > MAX_MESSAGES:
        raise invalid_params(path, f"Expected at most {MAX_MESSAGES} items, got {len(value)}")
    for choice in choices:
        match value, choice:
            case list(), inspect.CollectionType(item_type=inspect.RawType()):
                return value
            case list(), inspect.CollectionType(item_type=item_type):
                return [_tidy(item, item_type, f"{path}[{index}]", notices) for index, item in enumerate(value)]
            case dict(), inspect.StructType(cls=struct):
                return _tidy_struct(value, struct, f"{path}.", notices)
            case dict(), inspect.DictType(value_type=item_type):
                return {key: _tidy(item, item_type, f"{path}.{shorten(key)}", notices) for key, item in value.items()}
            case str(), inspect.LiteralType(values=allowed) if value not in allowed:
                # msgspec would quote the value, and not say what is allowed.
                raise invalid_params(path, "Expected one of " + ", ".join(f"`{each}`" for each in allowed))
    return value


def _is_null(value: Any) -> bool:
    return value is None or value == Raw(b"null")


def _choices(expected: inspect.Type) -> list[inspect.Type]:
    if isinstance(expected, inspect.Metadata):
        return _choices(expected.type)
    if isinstance(expected, inspect.UnionType):
        return [choice for member in expected.types for choice in _choices(member)]
    return [expected]


@cache
def _fields(struct: type[Struct]) -> dict[str, inspect.Field]:
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    return {field.encode_name: field for field in info.fields}


@cache
def _plain_fields(struct: type[Struct]) -> set[str]:
    """Those in which `_tidy` would leave a string, a number or a flag as it is."""
    special = (inspect.RawType, inspect.AnyType, inspect.LiteralType)
    fields = _fields(struct)
    return {name for name in fields if not any(isinstance(each, special) for each in _choices(fields[name].type))}


def _unknown_field(prefix: str, name: str, known: list[str]) -> Notice:
    message = f"Unknown field `$.{prefix}{name}` was ignored"
    for closest in get_close_matches(name, known, n=1):
        message += f"; the closest known field is `{closest}`"
    return Notice(code="unknown-field", message=message)
