"""The engine's view of a tokenizer."""

from collections.abc import Callable
from typing import NamedTuple


class Tokenizer(NamedTuple):
    name: str
    count: Callable[[str], int]
    exact: bool  # true for a real vocabulary, which needs no safety margin
    revision: int = 1  # It is raised when the same name starts to give other counts.
