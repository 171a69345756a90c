"""Loads the tables in `data/`. They ship inside the package and never change, so they count as a part of its code."""

import re
from pkgutil import get_data
from typing import TypeAlias, TypeVar

import msgspec

T = TypeVar("T")
Pattern: TypeAlias = re.Pattern[str]  # A table gives it as a regular expression, or as a list of alternatives.


def load(file_name: str, kind: type[T]) -> T:
    return msgspec.toml.decode(get_data("turnfold_engine", f"data/{file_name}") or b"", type=kind, dec_hook=_pattern)


def _pattern(_kind: type, written: str | list[str]) -> Pattern:
    return re.compile(written if isinstance(written, str) else "|".join(written))
