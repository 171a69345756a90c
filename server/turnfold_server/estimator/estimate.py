"""A token count that needs no tokenizer installed, and approximates o200k_base.

It splits a text into pieces as o200k_base does: words, numbers, punctuation and whitespace. A common piece, which a
Bloom filter recognises, is one token. Any other costs the sum of the weights of its n-grams, so letters in an
unfamiliar order come to many tokens. `bench.fitting` fits both tables, on many languages and on text that is no
language. Scripts other than Latin are counted by `scripts.py`. A long text is counted from a sample.
"""

import re
from array import array
from collections.abc import Iterator
from functools import cache
from math import ceil
from pkgutil import get_data
from zlib import crc32

import msgspec

from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_server.estimator.sampling import sampled
from turnfold_server.estimator.scripts import HAS_LETTER, RUN, Words

# Every character outside ASCII is taken for a small letter. Lengths are bounded because pieces are cached. Most
# branches start with a plain set, which lets the matcher pass over them quickly.
PIECE = re.compile(
    rb"""
      [^\r\n0-9] [a-z\x80-\xff]{1,95}+ [\x80-\xbf]{0,3}+                 # a word, with the space or sign before it
    | [0-9] [0-9]{0,2}+
    | [^\r\n0-9a-z\x80-\xff] [A-Z]{1,95}+ [a-z\x80-\xff]{0,96}+ [\x80-\xbf]{0,3}+
    | [A-Za-z]
    | \ ?+ [^\sA-Za-z0-9\x80-\xff]{1,128}+ [\r\n]{0,16}+                 # punctuation, with the line's end
    | \s{0,127} [\r\n]
    | \s{1,128} (?!\S)                                                   # the last space goes with what follows
    | .
    """,
    re.VERBOSE,
)
COMMON_BITS = 1 << 20  # The size of the Bloom filter of common pieces.
SLOTS = 1 << 18  # The n-grams share this many weights, by their hashes.
TOKEN = 32  # The weights count in this many parts of a token.
# The sizes of the n-grams, in bytes. Outside ASCII, a character takes four, of which the first three name its script.
_ASCII_GRAMS = (2, 3, 5)
_WIDE_GRAMS = (3, 4, 8, 12, 16)


class Tables(msgspec.Struct, frozen=True):
    """What `python -m bench.fitting` writes to `TABLES_FILE`."""

    common: bytes
    """The Bloom filter of the pieces that are one token."""
    weights: bytes
    """A signed byte for each slot."""
    runs: dict[str, float]
    """The tokens for each repeat in a long run of a character or a pair."""
    words: Words


TABLES_FILE = "estimate.msgpack"
TABLES = msgspec.msgpack.decode(get_data(__package__, TABLES_FILE) or b"", type=Tables)
_COMMON, _WEIGHTS, _RUNS = TABLES.common, array("b", TABLES.weights), TABLES.runs
# In ordinary text, up to this share of the tokens is in pieces that are not common. Any more of them get a margin, so
# that text unlike all that was fitted errs high.
_USUAL_UNCOMMON = 0.4
_MARGIN = 0.35

LONG_PIECE = 32  # bytes
# In a repetition, the error in a few weights would be repeated too, so it is priced by rule.
REPETITION = re.compile(r"(.{1,8}?)\1{7,}", re.DOTALL)
_CACHED_PIECES = 1 << 15


def estimate(text: str) -> int:
    return round(sampled(_tokens, text))


def _tokens(data: bytes) -> float:
    costs = list(map(PIECE_TOKENS.__getitem__, PIECE.findall(data)))
    tokens = sum(costs)
    excess = (1 - _USUAL_UNCOMMON) * tokens - costs.count(1.0)
    if excess > 0 and not data.isascii():
        excess -= sum([cost for cost in costs if isinstance(cost, int) and cost > 1])
    return tokens + _MARGIN * max(0, excess)


class _Cache(dict[bytes, float]):
    """The tokens in each piece. A hit takes half the time that it would with `lru_cache`.

    A float is a guess. An int was counted from the vocabulary, and needs no margin.
    """

    def __missing__(self, piece: bytes) -> float:
        if len(self) >= _CACHED_PIECES:
            self.clear()
        tokens = self[piece] = _guessed(piece) if piece.isascii() or not HAS_LETTER(piece) else _matched(piece)
        return tokens


PIECE_TOKENS = _Cache()


def common_bits(piece: bytes) -> tuple[int, int, int]:
    """The bits that are set in the Bloom filter if the piece is common."""
    digest = crc32(piece)
    return digest % COMMON_BITS, digest * COMMON_BITS >> 32, digest % (COMMON_BITS - 3)


def starting_tokens(piece: bytes) -> int:
    """What the weights are added to. A character of four bytes costs them all, unless the weights say otherwise."""
    return 2 + 4 * (len(piece) - len(piece.translate(None, b"\xf0\xf1\xf2\xf3\xf4")))


def hashes(piece: bytes) -> Iterator[int]:
    """The hashes of the piece's n-grams. A digit, which no word holds, marks each end."""
    marked = b"0%b0" % piece
    if marked.isascii():
        return map(crc32, map(marked.__getitem__, _ascii_grams(len(marked))))
    wide = marked.decode(errors="replace").encode("utf-32-be")
    return map(crc32, map(wide.__getitem__, _wide_grams(len(wide))))


@cache
def _ascii_grams(length: int) -> list[slice]:
    return [slice(at, at + size) for size in _ASCII_GRAMS for at in range(length - size + 1)]


@cache
def _wide_grams(length: int) -> list[slice]:
    return [slice(at, at + size) for size in _WIDE_GRAMS for at in range(0, length - size + 1, 4)]


def _guessed(piece: bytes) -> float:
    return float(_weighed(piece) if len(piece) < LONG_PIECE else _with_repetitions(piece))


def _matched(piece: bytes) -> float:
    text = piece.decode(errors="replace")
    if len(piece) >= LONG_PIECE and REPETITION.search(text):
        return _guessed(piece)
    between = RUN.split(text)
    tokens = sum([TABLES.words.count(run, _weighed) for run in between[1::2]])
    return tokens + round(sum([_guessed(rest.encode()) for rest in between[::2] if rest]))


def _weighed(piece: bytes) -> float:
    for bit in common_bits(piece):
        if not _COMMON[bit // 8] >> bit % 8 & 1:
            break
    else:
        return 1.0
    tokens = starting_tokens(piece) + sum([_WEIGHTS[each % SLOTS] for each in hashes(piece)]) / TOKEN
    return max(1.0, min(len(piece), tokens))


def _with_repetitions(piece: bytes) -> float:
    text = piece.decode(errors="replace")
    runs = sum(_run_tokens(found[1], len(found[0]) // len(found[1])) for found in REPETITION.finditer(text))
    return runs + sum(_weighed(rest.encode()) for rest in REPETITION.split(text)[::2] if rest)


def _run_tokens(unit: str, repeats: int) -> float:
    if unit not in _RUNS:
        return repeats * ceil(_weighed(unit.encode()))
    # What is left over after the longest tokens of a run takes about two more.
    whole, rest = divmod(repeats * _RUNS[unit], 1)
    return whole + 2 * bool(rest)


ESTIMATE = Tokenizer("estimate", estimate, exact=False, revision=3)
