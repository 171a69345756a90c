"""Reads from a call which lines of a file it showed, and how it changed files."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from turnfold_engine.base.parts import Part
from turnfold_engine.history.conventions import PATH_ARGUMENTS, Conventions, arguments, texts_in
from turnfold_engine.history.outcomes import output_lines

_OLD_ARGUMENT = re.compile(r"old|search|find", re.IGNORECASE)
_NEW_ARGUMENT = re.compile(r"new|replace|content|file_?text|text", re.IGNORECASE)
_EVERYWHERE = ("replace_all", "replaceAll", "allow_multiple")
_PATCH_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_HUNK_HEADER = re.compile(r"^@@.*$", re.MULTILINE)
_SEARCH_BLOCK = re.compile(r"^[-<]{7} SEARCH\n", re.MULTILINE)
_REPLACE_MARK = re.compile(r"^[+>]{7} REPLACE", re.MULTILINE)
_OPERATIONS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}

_GUTTER = re.compile(r" *+(\d{1,9})(?:→|\t|: ?| ?\| ?)")
_HOST_FOOTER = re.compile(r"\[(?:\d+ more lines|Showing lines) .*\]")
_SAMPLED_LINES = 12
_CHANGE_FOLDER = re.compile(r"\Acd [^\s;&]++ *+(?:&&|;|\n)\s*+")
_PATH = r"""["']?(?P<path>[\w./~@+\[\]-]++)["']?"""
_RANGE = r"""sed -n ["']?(?P<first>\d{1,9}),(?:\d++|\$)p["']?"""
_PRINTS = [
    re.compile(rf"{_RANGE} {_PATH}"),
    re.compile(rf"(?:cat(?: -n)?|nl -ba) {_PATH}(?: \| (?:{_RANGE}|head(?: -n)? -?\d++))?"),
    re.compile(rf"head(?: -n)?(?: -?\d++)? {_PATH}"),
]
_HERE_DOCUMENT = re.compile(r"""\bcat (?:> ?([^\s<>]{1,300}) )?<< ?["']?(\w{1,40})["']?(?: ?> ?([^\s<>]{1,300}))?\n""")
_WRITES = re.compile(
    r"\b(?:sed|perl) -\w{0,5}i|(?<![-=\d>])>>? ?[\w/~\"'$-]{1,200}\.\w|\b(?:tee|mv|cp|rm) |apply_patch"
    r"|git (?:apply|checkout|restore)|write_text|writeFile|--(?:fix|write)"
)


class Change(NamedTuple):
    """`old` is the text that `new` replaces. It is None when `new` is the whole file."""

    path: str
    old: str | None
    new: str
    is_everywhere: bool = False  # Every occurrence is replaced.


class Reading(NamedTuple):
    path: str
    first: int  # The number of the first line.
    lines: list[str]


def changes_of(conventions: Conventions, call: Part) -> Iterator[Change]:
    """What a call does to files if it succeeds, as far as its input says."""
    for inner in conventions.calls_in(call):
        kind = conventions.of(inner).kind
        if kind == "edit":
            yield from _edit_changes(conventions, inner)
        elif kind == "run":
            yield from _shell_changes(conventions.target(inner))


def reading_of(conventions: Conventions, call: Part, result: Part) -> Reading | None:
    """The lines of one file that a read or a plain shell command showed, without their numbers."""
    inner, *others = conventions.calls_in(call)
    convention, path = conventions.of(inner), conventions.target(inner)
    if convention.kind == "read" and path and not others:
        first = arguments(inner).get(convention.offset) or arguments(inner).get("start_line")
    elif convention.kind == "run" and not others and (printed := _printed_file(path)):
        path, first = printed
    else:
        return None
    lines = output_lines(result.text)
    sample = lines[:_SAMPLED_LINES]
    if sum(map(bool, map(_GUTTER.match, sample))) * 2 > len(sample):
        gutters = [(gutter, line) for line in lines if (gutter := _GUTTER.match(line))]
        return Reading(path, int(gutters[0][0][1]), [line[gutter.end() :] for gutter, line in gutters])
    if lines and _HOST_FOOTER.fullmatch(lines[-1]):
        del lines[-2:]
    return Reading(path, first if isinstance(first, int) and 0 < first < 10**9 else 1, lines)


def may_write(command: str) -> bool:
    """Whether a command may change the files that it names."""
    return bool(_WRITES.search(command))


def without_folder_change(command: str) -> str:
    return _CHANGE_FOLDER.sub("", command.strip())


def _printed_file(command: str) -> tuple[str, int] | None:
    bare = without_folder_change(command)
    found = next(filter(None, (pattern.fullmatch(bare) for pattern in _PRINTS)), None)
    return (found["path"], int(found.groupdict().get("first") or 1)) if found else None


def _shell_changes(command: str) -> Iterator[Change]:
    yield from _patch_changes(command)
    at = 0
    while found := _HERE_DOCUMENT.search(command, at):
        if (at := command.find(f"\n{found[2]}", found.end() - 1)) < 0:
            return
        if path := found[1] or found[3]:
            yield Change(path.strip("\"'"), None, command[found.end() : at])


def _edit_changes(conventions: Conventions, call: Part) -> Iterator[Change]:
    given = arguments(call)
    named = conventions.of(call).target
    path = next((str(given[name]) for name in (named, *PATH_ARGUMENTS) if name and given.get(name)), "")
    if not path:
        changes = [change for _, text in texts_in(call.input) for change in _patch_changes(text)]
    elif isinstance(diff := given.get("diff"), str):
        operation = _OPERATIONS.get(str(given.get("type")), "Update")
        changes = list(_search_changes(path, diff)) or list(_file_patch_changes(operation, path, diff))
    else:
        listed = (each for value in given.values() if isinstance(value, list) for each in value)
        changes = [change for each in (given, *listed) if (change := _replacement(path, each))]
    # An edit in a form that is not known here still changed its file.
    target = path or conventions.target(call)
    yield from changes or ([Change(target, "", "")] if target else [])


def _replacement(path: str, given: Any) -> Change | None:
    texts = sorted(pair for pair in given.items() if isinstance(pair[1], str)) if isinstance(given, dict) else []
    old, new = (
        next((text for name, text in texts if kind.match(name)), None) for kind in (_OLD_ARGUMENT, _NEW_ARGUMENT)
    )
    return None if new is None else Change(path, old, new, any(given.get(name) is True for name in _EVERYWHERE))


def _search_changes(path: str, diff: str) -> Iterator[Change]:
    for block in _SEARCH_BLOCK.split(diff)[1:]:
        old, _, new = _REPLACE_MARK.split(block)[0].partition("=======\n")
        yield Change(path, old, new)


def _patch_changes(patch: str) -> Iterator[Change]:
    pieces = _PATCH_HEADER.split(patch) if "*** " in patch else []
    for operation, path, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        yield from _file_patch_changes(operation, path.strip(), body.partition("\n*** End Patch")[0])


def _file_patch_changes(operation: str, path: str, body: str) -> Iterator[Change]:
    def side(hunk: str, signs: tuple[str, ...]) -> str:
        return "\n".join(line[1:] for line in hunk.split("\n") if line.startswith(signs))

    if operation != "Update":
        yield Change(path, None, side(body, ("+",)))
        return
    for hunk in filter(str.strip, _HUNK_HEADER.split(body)):
        yield Change(path, side(hunk, (" ", "-")), side(hunk, (" ", "+")))
