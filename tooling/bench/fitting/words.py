"""The estimate's table for scripts other than Latin. It needs no fitting: it is read from the vocabulary."""

import base64
from array import array

from turnfold_server.estimator.scripts import RUN, Words, word_hash


def words_in(vocabulary: bytes) -> Words:
    """Takes the content of a .tiktoken file. A token that holds part of a character is left out."""
    texts = (base64.b64decode(line.split()[0]).decode(errors="replace") for line in vocabulary.splitlines())
    tokens = {text for text in texts if RUN.fullmatch(text)} | set(map(chr, range(32, 127)))
    starts = {token[:end] for token in tokens for end in range(1, len(token))} - tokens
    return Words(*(array("I", sorted(map(word_hash, each))).tobytes() for each in (tokens, starts)))
