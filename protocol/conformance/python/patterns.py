"""Builds the values that a case sends, and compares what comes back with its patterns."""

from collections.abc import Iterator
from typing import Any

ABSENT = object()

_BUILDERS = {"$get", "$repeat", "$concat", "$lines"}
_TYPES = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string", list: "array"}

Values = dict[str, Any]


def build(template: Any, values: Values) -> Any:
    match template:
        case {"$get": name}:
            return values[name]
        case {"$repeat": [text, times]}:
            return text * times
        case {"$concat": lists}:
            return [item for each in build(lists, values) for item in each]
        case {"$lines": lines}:
            return "\n".join(build(lines, values))
        case dict():
            return {key: build(item, values) for key, item in template.items()}
        case list():
            return [build(item, values) for item in template]
    return template


def differences(pattern: Any, actual: Any, values: Values, path: str = "$") -> Iterator[str]:
    if isinstance(pattern, dict) and not pattern.keys() & _BUILDERS:
        if not pattern and _type(actual) != "object":
            yield _expected("an object", actual, path)
        for key, inner in pattern.items():
            if key.startswith("$"):
                if not _holds(key, inner, actual, values):
                    yield _expected(f"{key} {inner!r}", actual, path)
            elif isinstance(actual, dict | list):
                yield from differences(inner, _member(actual, key), values, f"{path}.{key}")
            else:
                yield _expected(f"something with {key!r}", actual, path)
    elif isinstance(pattern, list) and isinstance(actual, list) and len(pattern) == len(actual):
        for index, (inner, item) in enumerate(zip(pattern, actual, strict=True)):
            yield from differences(inner, item, values, f"{path}.{index}")
    elif not _same(wanted := build(pattern, values), actual):
        yield _expected(f"{wanted!r:.300}", actual, path)


def matches(pattern: Any, actual: Any, values: Values) -> bool:
    return not any(differences(pattern, actual, values))


def _holds(operator: str, argument: Any, actual: Any, values: Values) -> bool:
    match operator:
        case "$type":
            return bool(_type(actual) == argument)
        case "$save":
            values[argument] = actual
            return actual is not ABSENT
        case "$includes":
            return any(argument in text for text in _strings(actual))
        case "$some":
            return isinstance(actual, list) and any(matches(argument, item, values) for item in actual)
        case "$not":
            return not matches(argument, actual, values)
        case "$min":
            return _type(actual) == "number" and actual >= argument
        case "$max":
            return _type(actual) == "number" and actual <= argument
    raise ValueError(f"Unknown operator {operator}")


def _type(value: Any) -> str:
    return "absent" if value is ABSENT else _TYPES.get(type(value), "object")


def _member(container: dict[str, Any] | list[Any], key: str) -> Any:
    members = container if isinstance(container, dict) else {str(at): item for at, item in enumerate(container)}
    return members.get(key, ABSENT)


def _same(one: Any, other: Any) -> bool:
    """Unlike `==`, it tells true from 1."""
    if _type(one) != _type(other) or one != other:
        return False
    keys = one if isinstance(one, dict) else range(len(one)) if isinstance(one, list) else ()
    return all(_same(one[key], other[key]) for key in keys)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _expected(wanted: str, actual: Any, path: str) -> str:
    return f"{path}: expected {wanted}, got {'nothing' if actual is ABSENT else repr(actual)[:300]}"
