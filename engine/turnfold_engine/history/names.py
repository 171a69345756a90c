"""Finds file names, and identifiers that no ordinary word looks like."""

import re
import string
from collections.abc import Iterator
from itertools import pairwise

_SHORTEST_IDENTIFIER = 6  # anything shorter, a model could as well have written without seeing it
_EXTENSION = re.compile(r"[a-z]{1,4}")
_NOT_PLAIN_ENGLISH = re.compile(r"[0-9_]|[a-z][A-Z]")
_IN_WORDS = f"{string.ascii_letters}{string.digits}_.-".encode()
_OTHERS_AS_SPACE = bytes(byte if byte in _IN_WORDS else ord(" ") for byte in range(256))
_OTHERS_AS_SPACE_IN_PATHS = bytes(byte if byte in _IN_WORDS + b"/" else ord(" ") for byte in range(256))
_MOST_NAME_CHARS = 60
_MOST_WORD_CHARS = 200  # anything longer is encoded data


def words_in(text: str) -> list[bytes]:
    """The runs of ASCII letters, digits, underscores, dots and hyphens."""
    return text.encode(errors="replace").translate(_OTHERS_AS_SPACE).split()


def paths_in(text: str) -> set[str]:
    """The words that could be paths to files, without a leading `./` or `../`."""
    words = set(text.encode(errors="replace").translate(_OTHERS_AS_SPACE_IN_PATHS).decode().split())
    return {word.removeprefix("./").removeprefix("../").rstrip(".") for word in words if "." in word}


def names_in_word(word: bytes) -> Iterator[str]:
    for piece, following in pairwise([*word.decode().split("."), ""]):
        if piece and following and _EXTENSION.fullmatch(following):
            yield f"{piece}.{following}"
        elif len(piece) >= _SHORTEST_IDENTIFIER:
            yield from filter(_is_identifier, piece.split("-"))


class Names(dict[bytes, tuple[str, ...]]):
    """Caches the names in each word, since a conversation repeats a few thousand words. Make one for each plan."""

    def within(self, text: str) -> set[str]:
        return set().union(*filter(None, map(self.__getitem__, words_in(text))))

    def __missing__(self, word: bytes) -> tuple[str, ...]:
        text = word.decode()
        if "." in text or "-" in text:
            found = () if len(word) > _MOST_WORD_CHARS else names_in_word(word)
            names = tuple(name for name in found if len(name) <= _MOST_NAME_CHARS)
        else:  # Most words are in one piece.
            names = (text,) if len(text) <= _MOST_NAME_CHARS and _is_identifier(text) else ()
        self[word] = names
        return names


def _is_identifier(word: str) -> bool:
    return len(word) >= _SHORTEST_IDENTIFIER and not word[0].isdigit() and bool(_NOT_PLAIN_ENGLISH.search(word))
