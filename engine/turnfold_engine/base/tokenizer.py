"""The engine's view of a tokenizer."""

from collections.abc import Callable
from typing import NamedTuple


class Tokenizer(NamedTuple):
    name: str
    count: Callable[[str], int]
    exact: bool  # a real vocabulary, so that no safety margin is needed
