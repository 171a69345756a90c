"""Finds file names, and identifiers that no ordinary word looks like."""

import re
import string

# An identifier of under six characters, a model could as well have written without seeing it.
_NAME = re.compile(
    r"(?<![^.])[\w-]{1,55}+\.[a-z]{1,4}+(?![^.])|\b(?=[A-Z]*+(?:[a-z]++[A-Z\d_]|[\d_]))[^\W\d]\w{5,59}+\b"
)
_IN_WORDS = f"{string.ascii_letters}{string.digits}_.-".encode()
_OTHERS_AS_SPACE = bytes(byte if byte in _IN_WORDS else ord(" ") for byte in range(256))
_OTHERS_AS_SPACE_IN_PATHS = bytes(byte if byte in _IN_WORDS + b"/" else ord(" ") for byte in range(256))
_MOST_WORD_CHARS = 200  # anything longer is encoded data


def words_in(text: str) -> list[bytes]:
    """The runs of ASCII letters, digits, underscores, dots and hyphens."""
    return text.encode(errors="replace").translate(_OTHERS_AS_SPACE).split()


def paths_in(text: str) -> set[str]:
    """The words that could be paths to files, without a leading `./` or `../`."""
    words = set(text.encode(errors="replace").translate(_OTHERS_AS_SPACE_IN_PATHS).decode().split())
    return {word.removeprefix("./").removeprefix("../").rstrip(".") for word in words if "." in word}


def names_in_word(word: bytes) -> list[str]:
    return _NAME.findall(word.decode()) if len(word) <= _MOST_WORD_CHARS else []


class Names(dict[bytes, list[str]]):
    """Caches the names in each word, since a conversation repeats a few thousand words. Make one for each plan."""

    def within(self, text: str) -> set[str]:
        return set().union(*filter(None, map(self.__getitem__, words_in(text))))

    def __missing__(self, word: bytes) -> list[str]:
        self[word] = names = [] if word.islower() and word.isalpha() else names_in_word(word)
        return names
