"""The things in a text that an agent may need to see again: names, and whole lines."""

import re
from typing import Literal, TypeAlias

from turnfold_engine.pruning.ladder.working_set.names import names_in_word, words_in

TermKind: TypeAlias = Literal["name", "line"]
Term: TypeAlias = tuple[TermKind, str]

_SHORTEST_LINE = 20  # anything shorter, a model could as well have written without seeing it
# What tools put before a line of a file: its number, or a diff's sign.
_MARGIN = re.compile(r"[-+]|[0-9]+(?:[:|\t→]|  )")


def terms_in(text: str) -> frozenset[Term]:
    terms: set[Term] = {("name", name) for word in set(words_in(text)) for name in names_in_word(word)}
    terms.update(("line", line) for line in map(_without_margin, text.splitlines()) if len(line) >= _SHORTEST_LINE)
    return frozenset(terms)


def _without_margin(line: str) -> str:
    line = line.strip()
    margin = _MARGIN.match(line)
    return line[margin.end() :].lstrip() if margin else line
