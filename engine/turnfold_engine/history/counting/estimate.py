"""A token count that needs no vocabulary, and approximates o200k_base.

Each character costs what tables say of it and the one or two before it. Those tables are right only for text like that
which they were fitted on, where a token is often a whole word. A stretch that is unlike it (`unfamiliar.py`) is
priced like random characters.

The costs are local and never negative, so a blob costs about the same inside prose as alone, and a text never costs
less than its prefix.
"""

import re
from abc import ABC, abstractmethod
from binascii import unhexlify
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from zlib import adler32

from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.history.counting import estimate_tables as tables
from turnfold_engine.history.counting import unfamiliar

TOKEN = 100  # the tables count in hundredths of a token
START = b"\n\n"  # what the first characters are taken to follow
_ASCII = bytes(range(0x80))
_CONTINUATION = bytes(range(0x80, 0xC0))
_RUN = 32  # past this many of one character, the tables would count several times too much
# This is matched on every 11th byte, which is faster and finds every long run. Digits and control codes are exempt.
_SIGN_OF_RUN = re.compile(rb"([\t\n -/:-~])\1\1")
_RANDOM_LETTER = 80  # what a letter outside ASCII costs in no word, beyond its cost in prose


class Table(ABC):
    """The cost of each byte of a text, by its class and those of the bytes before it, with no loop in Python."""

    def __init__(self, classes: Sequence[str], costs: Sequence[int], codes: bytes) -> None:
        """`codes` has a byte to stand for each class, and one more for the bytes that are in none."""
        code_of = {ord(member): code for code, members in zip(codes[:-1], classes, strict=True) for member in members}
        self._codes = bytes(code_of.get(byte, codes[-1]) for byte in range(256))
        self._costs = bytes(costs).ljust(256, b"\0")

    @abstractmethod
    def indexes(self, data: bytes) -> bytes:
        """The table's entry for each byte, in any order. The first two bytes are only what the others follow."""

    def costs(self, data: bytes) -> bytes:
        return self.indexes(data).translate(self._costs)


class PairTable(Table):
    """It has sixteen classes. With each written as a hex digit, two neighbours spell the index of their pair."""

    def __init__(self, classes: Sequence[str], costs: Sequence[int]) -> None:
        super().__init__(classes, costs, b"0123456789abcdef")

    def indexes(self, data: bytes) -> bytes:
        digits, odd = data.translate(self._codes), len(data) % 2
        return unhexlify(digits[1 : len(data) - 1 + odd] + digits[2 : len(data) - odd])


class TripleTable(Table):
    def __init__(self, classes: Sequence[str], costs: Sequence[int]) -> None:
        count = len(classes) + 1
        super().__init__(classes, costs, bytes(range(count)))
        # Read as one integer and multiplied by this, a string of classes has in each byte the index of the triple
        # that ends there. An index is below 256, so nothing carries.
        self._indexer = sum((256 * count) ** back for back in range(3))

    def indexes(self, data: bytes) -> bytes:
        indexes = int.from_bytes(data.translate(self._codes), "little") * self._indexer
        return indexes.to_bytes(len(data) + len(START), "little")[len(START) : -len(START)]


_PAIRS = PairTable(tables.PAIR_CLASSES, tables.PAIRS)
_TRIPLES = TripleTable(tables.TRIPLE_CLASSES, tables.TRIPLES)
_LETTER_PAIRS = PairTable(tables.LETTER_CLASSES, tables.LETTER_PAIRS)
ORDINARY_TABLES = {"PAIRS": _PAIRS, "TRIPLES": _TRIPLES, "LETTER_PAIRS": _LETTER_PAIRS}
UNFAMILIAR_TABLE = PairTable(tables.PAIR_CLASSES, tables.UNFAMILIAR_PAIRS)
_RANGE_STARTS = tuple(tables.RANGES)
_REPEATS = {character.encode(): cost for cost, characters in tables.REPEATS.items() for character in characters}


def estimate(text: str) -> int:
    if not text:
        return 0
    data, others = split_bytes(text)
    data, cost = shorten_runs(data)
    if others:
        cost += sum(map(character_cost, others))
        for start, end, share in unfamiliar.alphabet_stretches(others):
            cost += int(share * _RANDOM_LETTER * len(others[start:end]))
    shapes, started = data.translate(unfamiliar.SHAPES), START + data
    cost += _ordinary_cost(started)
    if len(data) >= unfamiliar.SHORTEST:
        for start, end, share in unfamiliar.ascii_stretches(data, shapes):
            stretch = started[start : end + len(START)]
            cost += int(share * max(0, _total(UNFAMILIAR_TABLE.costs(stretch)) - _ordinary_cost(stretch)))
    return max(1, (cost + TOKEN // 2) // TOKEN + digit_breaks(shapes))


def split_bytes(text: str) -> tuple[bytes, str]:
    """One byte for each character, and the characters outside ASCII, which have costs of their own too."""
    data = text.encode(errors="replace")
    if text.isascii():
        return data, ""
    return data.translate(None, _CONTINUATION), data.translate(None, _ASCII).decode()


def shorten_runs(data: bytes) -> tuple[bytes, int]:
    """The text with its long runs of one character cut short, and the cost of what was cut."""
    cost = 0
    for byte in set(_SIGN_OF_RUN.findall(data[::11])):
        longest = byte * _RUN
        if longest + byte in data:
            shortened = longest.join(re.split(re.escape(longest + byte) + b"+", data))
            cost += (len(data) - len(shortened)) * _REPEATS.get(byte, tables.OTHER_REPEAT)
            data = shortened
    return data, cost


@lru_cache(maxsize=1 << 15)
def character_cost(character: str) -> int:
    for cost, characters in tables.FREQUENT:
        if character in characters:
            return cost
    return tables.RANGES[range_of(character)]


def range_of(character: str) -> int:
    return _RANGE_STARTS[bisect_right(_RANGE_STARTS, ord(character)) - 1]


def _ordinary_cost(data: bytes) -> int:
    return _total(_PAIRS.costs(data) + _TRIPLES.costs(data) + _LETTER_PAIRS.costs(data))


def _total(costs: bytes) -> int:
    """Sum the bytes three times as fast as `sum`: the low half of Adler-32 is their sum while that is below 65,521."""
    total = 0
    for start in range(0, len(costs), 256):
        total += adler32(costs[start : start + 256], 0) & 0xFFFF
    return total


def digit_breaks(shapes: bytes) -> int:
    """Count the extra tokens of long numbers, which are split after every third digit. The tables cannot see that."""
    return shapes.replace(b"000", b"001").count(b"10") if b"0000" in shapes else 0


ESTIMATE = Tokenizer("estimate", estimate, False)
