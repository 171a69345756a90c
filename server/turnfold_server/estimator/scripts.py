"""Counts words in scripts other than Latin, by taking the longest token of o200k_base at each place.

Few of those words are one token, and n-grams cannot tell how the rest split. Tokens are known here by their hashes.
"""

import re
from array import array
from collections.abc import Callable
from functools import cached_property
from zlib import crc32

import msgspec

# Greek to the scripts of South-East Asia; then Chinese, Japanese and Korean, with their punctuation.
_LETTERS = "\u0380-\u1dff\u3000-\ud7ff\uff00-\uffef"
RUN = re.compile(rf"([ -/:-@\[-`{{-~]?[{_LETTERS}]+)")  # with the space or sign before it
HAS_LETTER = re.compile(rb"[\xce-\xe0\xe3-\xed]|\xe1[\x80-\xb7]|\xef[\xbc-\xbe]").search  # The same, in UTF-8.
_MOST_TOKENS_PER_LETTER = 0.55  # in ordinary words of an alphabet


class Words(msgspec.Struct, frozen=True, dict=True):
    """Each field is an array of `word_hash`es, of four bytes each."""

    tokens: bytes
    starts: bytes
    """The starts of tokens that are not tokens themselves."""

    @cached_property
    def _is_token(self) -> dict[int, bool]:
        known = dict.fromkeys(array("I", self.tokens), True)
        known.update(dict.fromkeys(array("I", self.starts), False))
        return known

    def count(self, run: str, weighed: Callable[[bytes], float]) -> float:
        """`weighed` gives the tokens of a character that is no token. A float is only a guess."""
        is_token, characters = self._is_token.get, list(map(str.encode, run))
        tokens, start, length = 0, 0, len(run)
        while start < length:
            digest = end = 0
            for at in range(start, length):
                if (found := is_token(digest := crc32(characters[at], digest))) is None:
                    break
                if found:
                    end = at + 1
            tokens += 1 if end else round(weighed(characters[start]))
            start = end or start + 1
        # Where text falls into far more tokens than words do, the real merges find fewer long tokens than this does.
        usual = _MOST_TOKENS_PER_LETTER if run[-1] < "\u3000" else 1
        return float(tokens) if tokens > usual * length else tokens


def word_hash(word: str) -> int:
    return crc32(word.encode())
