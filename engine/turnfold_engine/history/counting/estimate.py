"""A token count that needs no vocabulary, and approximates o200k_base.

Each character costs what tables say of it and the one or two before it. The costs are local and never negative, so a
blob costs the same inside prose as alone, and a text never costs less than its prefix.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from zlib import adler32

from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.history.counting import estimate_tables as tables

_TOKEN = 100  # the tables count in hundredths of a token
_ASCII = bytes(range(0x80))
_CONTINUATION = bytes(range(0x80, 0xC0))
_START = b"\n\n"  # what the first characters are taken to follow
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_RUN = 32  # past this many of one character, the tables would count several times too much
# This is matched on every eighth byte, which is faster and finds every long run. Digits and control codes are exempt.
_SIGN_OF_RUN = re.compile(rb"([\t\n -/:-~])\1\1\1")


class _Table:
    """Sums the cost of every `span` neighbouring bytes of a text, by their classes, with no loop in Python."""

    def __init__(self, span: int, classes: Sequence[str], costs: Sequence[int]) -> None:
        class_of = {ord(member): index for index, members in enumerate(classes) for member in members}
        self._classes = bytes(class_of.get(byte, len(classes)) for byte in range(256))
        self._costs = bytes(costs).ljust(256, b"\0")
        # Read as one integer and multiplied by this, a string of classes has in each byte the index of the sequence
        # that ends there. An index is below 256, so nothing carries.
        self._indexer = sum((256 * (len(classes) + 1)) ** back for back in range(span))

    def cost(self, data: bytes) -> int:
        indices = int.from_bytes(data.translate(self._classes), "little") * self._indexer
        costs = indices.to_bytes(len(data) + len(_START), "little").translate(self._costs)
        return _total(costs[len(_START) : len(data)])


_PAIRS = _Table(2, tables.PAIR_CLASSES, tables.PAIRS)
_TRIPLES = _Table(3, tables.TRIPLE_CLASSES, tables.TRIPLES)
_LETTER_PAIRS = _Table(2, tables.LETTER_CLASSES, tables.LETTER_PAIRS)
_RANGE_STARTS = tuple(tables.RANGES)
_REPEATS = {character.encode(): cost for cost, characters in tables.REPEATS.items() for character in characters}


def estimate(text: str) -> int:
    if not text:
        return 0
    data = text.encode(errors="replace")
    cost = 0
    if not text.isascii():
        cost += sum(map(_character_cost, data.translate(None, _ASCII).decode()))
        data = data.translate(None, _CONTINUATION)
    for byte in set(_SIGN_OF_RUN.findall(data[::8])):
        shortened = _shorten_runs(data, byte)
        cost += (len(data) - len(shortened)) * _REPEATS.get(byte, tables.OTHER_REPEAT)
        data = shortened
    data = _START + data
    cost += _PAIRS.cost(data) + _TRIPLES.cost(data) + _LETTER_PAIRS.cost(data)
    return max(1, (cost + _TOKEN // 2) // _TOKEN + _digit_breaks(data))


@lru_cache(maxsize=1 << 15)
def _character_cost(character: str) -> int:
    for cost, characters in tables.FREQUENT:
        if character in characters:
            return cost
    return tables.RANGES[_RANGE_STARTS[bisect_right(_RANGE_STARTS, ord(character)) - 1]]


def _total(costs: bytes) -> int:
    """Sum the bytes three times as fast as `sum`: the low half of Adler-32 is their sum while that is below 65,521."""
    return sum([adler32(costs[start : start + 256], 0) & 0xFFFF for start in range(0, len(costs), 256)])


def _shorten_runs(data: bytes, byte: bytes) -> bytes:
    longest = byte * _RUN
    return re.sub(re.escape(longest + byte) + b"+", lambda _: longest, data) if longest in data else data


def _digit_breaks(data: bytes) -> int:
    """Count the extra tokens of long numbers, which are split after every third digit. The tables cannot see that."""
    return data.translate(_DIGITS_AS_ZERO).replace(b"000", b"001").count(b"10")


ESTIMATE = Tokenizer("estimate", estimate, False)
