"""Rewrites the tables in their source file, and keeps its layout and comments."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from turnfold_engine.history.counting import estimate_tables

_PATH = Path(estimate_tables.__file__)
_WIDTH = 120
# In a table, a cost is a number before a comma. Strings and comments are matched too, so that they are passed over.
_COST = re.compile(r'"(?:[^"\\\n]|\\.)*+"|#.*|(?<![\w ])( *+\d++)(?=,)')


def write_costs(name: str, costs: Iterable[int]) -> None:
    remaining = iter(costs)

    def renewed(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        if name in ("RANGES", "FREQUENT"):
            return re.sub(r"\d+", str(next(remaining)), found[1])
        return str(next(remaining)).rjust(len(found[1]))  # the others are in columns

    _rewrite(name, lambda body: _COST.sub(renewed, body))


def write_entries(name: str, entries: Iterable[str], *, packed: bool = False) -> None:
    """One entry on each line, or as many as fit."""
    lines: list[str] = []
    for entry in entries:
        if packed and lines and len(f"{lines[-1]} {entry},") <= _WIDTH:
            lines[-1] += f" {entry},"
        else:
            lines.append(f"    {entry},")
    _rewrite(name, lambda _: "".join(f"{line}\n" for line in lines))


def quoted(text: str) -> str:
    """As ruff would write it."""
    return repr(text) if '"' in text and "'" not in text else json.dumps(text, ensure_ascii=False)


def _rewrite(name: str, change: Callable[[str], str]) -> None:
    source = _PATH.read_text(encoding="utf-8")
    table = re.search(rf"^{name} = [({{]\n(.*?)^[)}}]$", source, re.MULTILINE | re.DOTALL)
    assert table, name
    _PATH.write_text(source[: table.start(1)] + change(table[1]) + source[table.end(1) :], encoding="utf-8")
