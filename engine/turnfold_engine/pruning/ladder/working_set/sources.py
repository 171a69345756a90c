"""The tool items that an excerpt can come from, and the pieces that they are cut into."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Line
from turnfold_engine.history.conventions import arguments, has_failed
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.ladder.working_set.names import Names

SourceKind: TypeAlias = Literal["read", "written", "command", "output", "error"]
_GUTTER = re.compile(r"\s*(\d+)(?:→|\t|[:|] ?)")
_REPLACED_ARGUMENT = re.compile(r"old|search|find", re.IGNORECASE)
_PRINTS_A_FILE = re.compile(r"\b(?:cat|sed|head|tail|nl|git show)\b[^|;&]*\.\w{1,4}\b")
_WRITES = re.compile(
    r"(?:sed|perl) -\w*i|(?<![-=\d>])>>? ?[\w./~\"'$-]+\.\w|tee |mv |cp |rm |apply_patch|git (?:apply|checkout|restore)"
    r"|write_text|writeFile|--(?:fix|write)"
)
_READ_CHARS = 500  # of a command, for the files that it is about
_PIECE_LINES = 12
_LEAST_PIECE_LINES = 5
_MOST_LINE_CHARS = 240
_MOST_SOURCE_CHARS = 100_000


class Source(NamedTuple):
    """A tool call's input or its result."""

    position: int
    kind: SourceKind
    call: Part
    target: str
    files: list[str]  # the names of those in its target
    age: int  # in turns
    density: float  # tokens for each character

    @property
    def topic(self) -> str:
        """The heading that its excerpts appear under. Several sources may share one."""
        return self.call.name if self.kind == "command" else self.target or self.call.name


def source_at(draft: Draft, position: int, names: Names) -> Source | None:
    """None for what is not worth keeping in part: skills, todo lists, and the input of a failed edit."""
    history = draft.history
    number = history.turn_at(position)
    tool = next((each for each in history.turns[number].tools if position in each[:2]), None)
    if tool is None or tool.call is None or tool.result is None:
        return None
    call, failed = history.parts[tool.call], has_failed(history.parts[tool.result])
    does, target = draft.conventions.kind(call), draft.conventions.target(call)
    kind: SourceKind | None
    if does not in ("read", "edit", "run", "other"):
        kind = None
    elif position == tool.call:
        kind = "command" if does == "run" else "written" if does == "edit" and not failed else None
    elif does == "edit" or wording.is_stub(history.parts[position].text):
        kind = None
    elif failed:
        kind = "error"
    else:
        kind = "read" if does == "read" or _PRINTS_A_FILE.search(target[:_READ_CHARS]) else "output"
    files = [name for name in names.within(target[:_READ_CHARS]) if "." in name]
    density = history.tokens[position] / (len(history.parts[position].text) + 1)
    return kind and Source(position, kind, call, target, files, len(history.turns) - 1 - number, density)


def source_text(draft: Draft, source: Source) -> str:
    part = draft.history.parts[source.position]
    if part.kind is Kind.RESULT:
        return part.text
    if source.kind == "command":
        return source.target
    return "\n".join(text for name, text in _texts(part.input) if text != source.target and not _is_replaced(name))


def may_write(command: str) -> bool:
    """Whether a command may change the files that it names. A false alarm only marks an excerpt as old."""
    return bool(_WRITES.search(command))


def replaced_lines(call: Part) -> set[str]:
    """The lines that an edit took out of its file."""
    old, new = set[str](), set[str]()
    for name, text in _texts(call.input):
        is_patch = not arguments(call) or "patch" in name.lower()
        for line in text.splitlines():
            if is_patch:
                (old if line.startswith("-") else new).add(line[1:].strip())
            else:
                (old if _is_replaced(name) else new).add(line.strip())
    return old - new


def pieces(draft: Draft, source: Source) -> Iterator[Line]:
    """Runs of whole lines, cut at a blank one where possible. A piece's subject is the number of its first line."""
    lines = source_text(draft, source)[:_MOST_SOURCE_CHARS].splitlines()
    offset = arguments(source.call).get(draft.conventions.of(source.call).offset)
    first = offset if source.kind == "read" and isinstance(offset, int) and offset > 0 else 1
    numbers: Sequence[int | str] = range(first, first + len(lines))
    if source.kind == "read" and _is_numbered(lines):
        gutters = list(map(_GUTTER.match, lines))
        numbers = [gutter[1][:9] if gutter else number for gutter, number in zip(gutters, numbers, strict=True)]
        lines = [line[gutter.end() :] if gutter else line for gutter, line in zip(gutters, lines, strict=True)]
    lines = [line if len(line) <= _MOST_LINE_CHARS else f"{line[:_MOST_LINE_CHARS]}…" for line in lines]
    start = 0
    while held := lines[start : start + _PIECE_LINES]:
        if "" in held[_LEAST_PIECE_LINES - 1 :]:
            del held[held.index("", _LEAST_PIECE_LINES - 1) + 1 :]
        yield Line(source.position, "excerpt", "\n".join(held), str(numbers[start]))
        start += len(held)


def _is_numbered(lines: list[str]) -> bool:
    sample = lines[:: len(lines) // _PIECE_LINES + 1]
    return sum(map(bool, map(_GUTTER.match, sample))) * 2 > len(sample)


def _is_replaced(argument: str) -> bool:
    return bool(_REPLACED_ARGUMENT.match(argument))


def _texts(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key in sorted(value):
            yield from _texts(value[key], key)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, name)
