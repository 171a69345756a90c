"""Finds the line of a value inside one JSON document. Only an error needs it, so the parser keeps no positions."""

import json
import re
from typing import Any

_STEP = re.compile(r"\[(\d+)\]|\.([^.\[]+)")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def line_of(document: str, path: str) -> int:
    """`path` is as in `$.messages[2].content`. Where it leads to nothing, this is the line of what it reaches."""
    at = _skip(document, 0)
    for index, key in _STEP.findall(path):
        if (inner := _inside(document, at, int(index) if index else key)) is None:
            break
        at = inner
    return document.count("\n", 0, at) + 1


def _inside(document: str, at: int, step: int | str) -> int | None:
    if document[at] != ("[" if isinstance(step, int) else "{"):
        return None
    at, index = _skip(document, at + 1), 0
    while document[at] not in "]}":
        name = index
        if isinstance(step, str):
            name, at = _next(document, at)
        if name == step:
            return at
        at, index = _next(document, at)[1], index + 1
    return None


def _next(document: str, at: int) -> tuple[Any, int]:
    """The value that stands here, and where the following one starts."""
    value, end = _DECODER.raw_decode(document, at)
    return value, _skip(document, end)


def _skip(document: str, at: int) -> int:
    found = _BETWEEN_VALUES.match(document, at)
    return found.end() if found else at
