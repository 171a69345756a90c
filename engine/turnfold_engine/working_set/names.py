"""Finds file names, and identifiers that no ordinary word looks like."""

import re
import string
from itertools import chain

_NAME = re.compile(r"[\w-]+\.[a-z]{1,4}\b|[A-Za-z_]\w{5,}")
_CODE_LIKE = re.compile(r"[._\d]|[a-z][A-Z]")
_IN_WORDS = f"{string.ascii_letters}{string.digits}_.-".encode()
_OTHERS_AS_SPACE = bytes(byte if byte in _IN_WORDS else ord(" ") for byte in range(256))
_MOST_NAME_CHARS = 60
_MOST_WORD_CHARS = 200  # the pattern is quadratic in a word's length


class Names(dict[bytes, list[str]]):
    """Remembers the names in each word, since a conversation repeats a few thousand words. One for each plan."""

    def within(self, text: str) -> list[str]:
        """In order, each once."""
        words = text.encode().translate(_OTHERS_AS_SPACE).split()
        return list(dict.fromkeys(chain.from_iterable(filter(None, map(self.__getitem__, words)))))

    def __missing__(self, word: bytes) -> list[str]:
        found = _NAME.findall(word.decode()) if len(word) <= _MOST_WORD_CHARS else []
        names = self[word] = [name for name in found if len(name) <= _MOST_NAME_CHARS and _CODE_LIKE.search(name)]
        return names
