"""Typed access to decoded JSON, with errors worded as msgspec words its own."""

from collections.abc import Collection, Iterator
from types import NoneType
from typing import Any, NoReturn, TypeVar

from msgspec import ValidationError

from turnfold_engine.base.parts import Json, Path

T = TypeVar("T")

JSON_NAMES: dict[type, str] = {dict: "object", list: "array", NoneType: "null"}


def raise_invalid(problem: str, path: Path) -> NoReturn:
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    raise ValidationError(f"{problem} - at `${place}`")


def raise_wrong_type(expected: str, value: Any, path: Path) -> NoReturn:
    raise_invalid(f"Expected `{expected}`, got `{JSON_NAMES.get(type(value), type(value).__name__)}`", path)


def raise_bad_field(node: Json, key: str, expected: str, path: Path) -> NoReturn:
    if key not in node:
        raise_invalid(f"Expected `{expected}`, but the field is missing", (*path, key))
    raise_wrong_type(expected, node[key], (*path, key))


def required(node: Json, key: str, kind: type[T], path: Path = ()) -> T:
    """The field's value, checked against `kind`. `path` is the node's own path, for the error message."""
    value = node.get(key)
    if not isinstance(value, kind):
        raise_bad_field(node, key, JSON_NAMES.get(kind, kind.__name__), path)
    return value


def optional(node: Json, key: str, kind: type[T], path: Path = ()) -> T | None:
    """Null counts as absent, since SDKs dump their unset fields that way."""
    return None if node.get(key) is None else required(node, key, kind, path)


def one_of(node: Json, key: str, choices: Collection[str], path: Path = ()) -> str:
    value = node.get(key)
    if not isinstance(value, str):
        raise_bad_field(node, key, " | ".join(choices), path)
    if value not in choices:
        raise_invalid(f"Expected `{' | '.join(choices)}`, got {value[:40]!r}", (*path, key))
    return value


def objects(node: Json, key: str, path: Path = ()) -> Iterator[tuple[Json, Path]]:
    """Each object of a required array, with its path."""
    for index, value in enumerate(required(node, key, list, path)):
        if not isinstance(value, dict):
            raise_wrong_type("object", value, (*path, key, index))
        yield value, (*path, key, index)


def optional_objects(node: Json, key: str, path: Path = ()) -> Iterator[tuple[Json, Path]]:
    return iter(()) if node.get(key) is None else objects(node, key, path)
