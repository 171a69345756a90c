"""Finds the stretches of a text that are unlike those that the estimate was fitted on.

A vocabulary has tokens for whole words, and the estimate counts on that. Letters that spell no words, such as DNA or a
cipher, take two or three times as many tokens. Every measure here only grows as a text does.
"""

import re
from collections.abc import Iterator
from itertools import pairwise, product
from string import ascii_letters, ascii_lowercase, digits
from typing import NamedTuple

from turnfold_engine.history.counting import estimate_tables as tables


class Stretch(NamedTuple):
    start: int
    end: int
    share: float  # how far it is from ordinary text, up to 1


class _Scale(NamedTuple):
    """How many signs of unfamiliar text a stretch of this length has."""

    length: int
    ordinary: int  # at most, in ordinary text
    unfamiliar: int  # at least, in wholly unfamiliar text

    def stretch(self, start: int, signs: int) -> Stretch:
        return Stretch(start, start + self.length, min(1, (signs - self.ordinary) / (self.unfamiliar - self.ordinary)))


def _translation(groups: dict[str, str]) -> bytes:
    """A table for `bytes.translate` that turns each group's members into the group's key."""
    stands_for = {ord(member): ord(key) for key, members in groups.items() for member in members}
    return bytes(stands_for.get(byte, byte) for byte in range(256))


SHORTEST = 52  # bytes; a shorter text has too few samples to be judged
_STRIDE = 17  # bytes from one sampled trigram to the next; a prime, so that it seldom falls in step with a pattern
_GLANCE = 59  # a stretch is sampled closely only if a first look, at this stride, finds something
_TRIGRAMS = _Scale(14 * _STRIDE, ordinary=3, unfamiliar=6)
_LETTERS = _Scale(128, ordinary=20, unfamiliar=30)
# No word is this long, so each such run counts as the two samples that it spans, whatever its trigrams are.
_LONG_WORD = b"a" * 2 * _STRIDE

SHAPES = _translation({"a": f"{ascii_letters}()[]{{}}<>\"'`", "0": digits})
# Trigrams take no notice of case, or of which blank, quote or bracket it is.
FOLDING = _translation({" ": "\t\n\r", "'": '"`', "(": "[{<", ")": "]}>", ",": ";:", "+": "!$%&?@\\^|~"}).lower()
# A trigram is judged only if one of these has all of it. Code mixes letters and signs in too many ways to list.
JUDGED = (f" {ascii_lowercase}", "#'()*+,-./=_")


def _rare_trigrams() -> list[list[bytes]]:
    """Indexed by a trigram's three bytes in turn, it gives 1 if the trigram is rare."""
    rare_after: dict[tuple[int, ...], bytes] = {}
    for alphabet in JUDGED:
        for pair in map("".join, product(alphabet, repeat=2)):
            flags = bytearray(256)
            for last in set(alphabet).difference(tables.FAMILIAR.get(pair, "")):
                flags[ord(last)] = 1
            rare_after[tuple(pair.encode())] = FOLDING.translate(flags)
    none_rare = bytes(256)
    rows = {first: [rare_after.get((first, second), none_rare) for second in FOLDING] for first in set(FOLDING[:0x80])}
    return [rows.get(first, rows[0]) for first in FOLDING]


def _rare_letter() -> re.Pattern[str]:
    ends = dict(pairwise(tables.RANGES))
    alphabets = "".join(f"{chr(start)}-{chr(ends[start] - 1)}" for start in tables.COMMON_LETTERS)
    return re.compile(f"[{alphabets}](?<![{''.join(tables.COMMON_LETTERS.values())}])")


_RARE_TRIGRAMS = _rare_trigrams()
_RARE_LETTER = _rare_letter()


def ascii_stretches(data: bytes, shapes: bytes) -> Iterator[Stretch]:
    """Those with many rare trigrams or overlong words. `shapes` is the data translated by `SHAPES`."""
    length = _TRIGRAMS.length
    suspects = {start // length for start in _rare_starts(data, 0, len(data), _GLANCE)}
    start = shapes.find(_LONG_WORD)
    while start >= 0:
        suspects.add(start // length)
        start = shapes.find(_LONG_WORD, start + len(_LONG_WORD))
    for suspect in suspects:
        start, end = suspect * length, (suspect + 1) * length
        signs = len(_rare_starts(data, start, min(end, len(data)), _STRIDE)) + 2 * shapes.count(_LONG_WORD, start, end)
        if signs > _TRIGRAMS.ordinary:
            yield _TRIGRAMS.stretch(start, signs)


def _rare_starts(data: bytes, start: int, end: int, stride: int) -> list[int]:
    rare = _RARE_TRIGRAMS
    return [at for at in range(start, end - 2, stride) if rare[data[at]][data[at + 1]][data[at + 2]]]


def alphabet_stretches(characters: str) -> Iterator[Stretch]:
    """Among characters outside ASCII, those in which the rare letters of an alphabet are not rare."""
    for start in range(0, len(characters) - _LETTERS.ordinary, _LETTERS.length):
        if (signs := len(_RARE_LETTER.findall(characters, start, start + _LETTERS.length))) > _LETTERS.ordinary:
            yield _LETTERS.stretch(start, signs)
