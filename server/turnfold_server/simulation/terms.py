"""The things in a text that an agent may need to see again: names, and whole lines."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

TermKind: TypeAlias = Literal["name", "line"]
Term: TypeAlias = tuple[TermKind, str]

# Anything shorter, a model could as well have written without seeing it.
_SHORTEST_IDENTIFIER = 6
_SHORTEST_LINE = 20

_DOTTED_WORD = re.compile(r"[\w.-]{3,}", re.ASCII)
_EXTENSION = re.compile(r"[a-z]{1,4}")
_NOT_PLAIN_ENGLISH = re.compile(r"[0-9_]|(?<=[a-z])[A-Z]")
# What tools put before a line of a file: its number, or a diff's sign.
_MARGIN = re.compile(r"[-+]|[0-9]+(?:[:|\t→]|  )")


def terms_in(text: str) -> frozenset[Term]:
    terms: set[Term] = {("name", name) for word in set(_DOTTED_WORD.findall(text)) for name in _names(word)}
    terms.update(("line", line) for line in map(_bare, text.splitlines()) if len(line) >= _SHORTEST_LINE)
    return frozenset(terms)


def _names(word: str) -> Iterator[str]:
    pieces = word.split(".")
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=True):
        if piece and _EXTENSION.fullmatch(following):
            yield f"{piece}.{following}"
        else:
            yield from filter(_is_identifier, piece.split("-"))


def _is_identifier(word: str) -> bool:
    return len(word) >= _SHORTEST_IDENTIFIER and not word[0].isdigit() and bool(_NOT_PLAIN_ENGLISH.search(word))


def _bare(line: str) -> str:
    line = line.strip()
    margin = _MARGIN.match(line)
    return line[margin.end() :].lstrip() if margin else line
