"""The tokenizer that the `tokenizer` option names."""

import base64
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_protocol.errors import invalid_params
from turnfold_server.estimator.estimate import ESTIMATE
from turnfold_server.vocabularies import DEFINITIONS, NAMES, Vocabulary, find, read

if TYPE_CHECKING:
    from tiktoken import Encoding

_OPTION = "initializationOptions.tokenizer"

# tiktoken overflows its stack on a very long run of one kind of character, so it is given pieces.
_PIECE = 16_384
# The last place at which both vocabularies' patterns start a token whatever surrounds it: after a letter, before a
# space or punctuation (but for the apostrophe of a contraction); or after a digit, before anything but a number.
_LAST_BOUNDARY = re.compile(r".*(?:[^\W\d_](?=[\s!-&(-/:-@\[-`{-~、。，])|[0-9](?=\W))", re.DOTALL)


def open_counter(choice: str) -> Tokenizer:
    """Never downloads, and leaves the slow work of loading a vocabulary to the first count."""
    if choice == "estimate":
        return ESTIMATE
    vocabulary = find("o200k_base") if choice == "auto" else _chosen(choice)
    return Tokenizer(vocabulary.name, partial(_count, vocabulary), True) if vocabulary else ESTIMATE


def _chosen(choice: str) -> Vocabulary:
    if choice in NAMES:
        if vocabulary := find(choice):
            return vocabulary
        remedy = f"run `turnfold tokenizer install {choice}`, or choose `auto` or `estimate`"
        raise invalid_params(_OPTION, f"The vocabulary {choice} is not installed: {remedy}")
    try:
        return read(Path(choice))
    except (OSError, ValueError) as error:
        expected = f"`auto`, `estimate`, `{'`, `'.join(NAMES)}` or the path of either's vocabulary file"
        raise invalid_params(_OPTION, f"Expected {expected}, but {error}") from error


def _count(vocabulary: Vocabulary, text: str) -> int:
    return sum(len(_encoding(vocabulary).encode_ordinary(piece)) for piece in _pieces(text))


@cache
def _encoding(vocabulary: Vocabulary) -> "Encoding":
    """Built once in a process, however many tokenizers it opens."""
    from tiktoken import Encoding

    # tiktoken's own loader would read the file again, and leave a copy of it in the temporary folder.
    name, data = vocabulary.name, vocabulary.data
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, data.splitlines())}
    return Encoding(name, pat_str=DEFINITIONS[name].pattern, mergeable_ranks=ranks, special_tokens={})


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _PIECE:
        boundary = _LAST_BOUNDARY.match(text, start, start + _PIECE)
        end = boundary.end() if boundary else start + _PIECE
        yield text[start:end]
        start = end
    yield text[start:]
