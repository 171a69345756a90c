"""Fits the estimate's tables to o200k_base's counts of the text in some folders, and writes estimate.msgpack.

Usage: python -m bench.fitting --tokenizer FILE FOLDER...
Then raise the revision in estimate.py so that stored counts are not reused.
"""

import argparse
import string
from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import permutations
from pathlib import Path
from random import Random

import msgspec
import numpy
from scipy import sparse

from bench.fitting import texts
from bench.fitting.words import words_in
from turnfold_server.estimator import estimate
from turnfold_server.estimator.estimate import (
    COMMON_BITS,
    LONG_PIECE,
    PIECE,
    REPETITION,
    SLOTS,
    TABLES_FILE,
    TOKEN,
    Tables,
    common_bits,
    hashes,
    starting_tokens,
)
from turnfold_server.tokenizers import open_counter
from turnfold_server.vocabularies import find, read

_FREQUENCY_POWER = 0.6  # A common piece matters more than a rare one, but not in proportion.
_SHRINKAGE = 0.5  # It keeps a weight near zero unless several pieces need it.
_ROUNDS = 400
_FIRST_STEP = 0.03
_RUN = 1024  # repeats


def pieces_in(samples: Iterable[str]) -> Counter[bytes]:
    """The pieces that the estimate would weigh."""
    found = Counter(piece for sample in samples for piece in PIECE.findall(sample.encode(errors="replace")))
    return Counter({piece: times for piece, times in found.items() if not _repeats(piece)})


def _repeats(piece: bytes) -> bool:
    return len(piece) >= LONG_PIECE and bool(REPETITION.search(piece.decode(errors="replace")))


def fit_weights(pieces: Counter[bytes], count: Callable[[str], int]) -> bytes:
    """Least squares, by Adam."""
    slots, ends = array("i"), array("i", [0])
    for piece in pieces:
        slots.extend([each % SLOTS for each in hashes(piece)])
        ends.append(len(slots))
    uses = sparse.csr_array((numpy.ones(len(slots), "float32"), slots, ends), shape=(len(pieces), SLOTS))
    real = numpy.array([count(piece.decode(errors="replace")) for piece in pieces], "float32")
    importance = numpy.array(list(pieces.values()), "float32") ** _FREQUENCY_POWER / numpy.sqrt(real)
    start = numpy.array(list(map(starting_tokens, pieces)), "float32")

    weights, mean, square = numpy.zeros((3, SLOTS), "float32")
    for number in range(1, _ROUNDS + 1):
        error = start + uses @ weights - real
        gradient = uses.T @ (importance * error) + _SHRINKAGE * weights
        mean += 0.1 * (gradient - mean)
        square += 0.05 * (gradient**2 - square)
        weights -= _FIRST_STEP * (1 - number / _ROUNDS) * mean / (numpy.sqrt(square) + 1e-6)
    return bytes(numpy.clip(numpy.round(weights * TOKEN), -127, 127).astype("int8"))


def bloom_filter(pieces: Iterable[bytes]) -> bytes:
    bits = bytearray(COMMON_BITS // 8)
    for piece in pieces:
        for bit in common_bits(piece):
            bits[bit // 8] |= 1 << bit % 8
    return bytes(bits)


def fit_runs(count: Callable[[str], int]) -> dict[str, float]:
    """The tokens for each repeat in a long run: of a character that is often repeated, or of a cheap pair."""
    pairs = ["\r\n", *map("".join, permutations(string.punctuation, 2))]
    runs = {unit: round(count(unit * _RUN) / _RUN, 6) for unit in (*texts.repeatable(), *pairs)}
    return {unit: tokens for unit, tokens in runs.items() if len(unit) == 1 or tokens < 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="has code, documents or translations")
    parser.add_argument("--tokenizer", default="o200k_base", help="the path of the vocabulary, if not installed")
    options = parser.parse_args()
    count, chance = open_counter(options.tokenizer).count, Random(1)
    documents = texts.documents(options.folders, chance)
    prose = [sample for samples in texts.translations(options.folders, chance).values() for sample in samples]
    unfamiliar = texts.unfamiliar(prose + chance.sample(documents, len(documents) // 10), chance)
    ordinary, made_up = pieces_in(documents + prose), pieces_in(unfamiliar)
    common = [piece for piece in ordinary if count(piece.decode(errors="replace")) == 1]
    for piece in common:
        del ordinary[piece], made_up[piece]

    words = words_in((find("o200k_base") or read(Path(options.tokenizer))).data)
    tables = Tables(bloom_filter(common), fit_weights(ordinary + made_up, count), fit_runs(count), words)
    Path(estimate.__file__).with_name(TABLES_FILE).write_bytes(msgspec.msgpack.encode(tables))


if __name__ == "__main__":
    main()
