"""Reads from a call how it changed files."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from turnfold_engine.base.parts import Part
from turnfold_engine.history.conventions import PATH_ARGUMENTS, Conventions, arguments, texts_in

_OLD_ARGUMENT = re.compile(r"old|search|find", re.IGNORECASE)
_NEW_ARGUMENT = re.compile(r"new|replace|content|file_?text|text", re.IGNORECASE)
_PLACE_ARGUMENTS = ("insert_line", "cell_id")  # With one of these, a new text with no old one is not the whole file.
_EVERYWHERE = ("replace_all", "replaceAll", "allow_multiple")
# Several patterns look back for the start of a line or a word after their first characters, which is far faster
# than opening with `^`, `\b` or a choice of words.
_PATCH_HEADER = re.compile(r"\*(?<![^\n]\*)\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_MOVE = re.compile(r"\n\*\*\* Move to: (.+)")
_NEXT_PATH = re.compile(r"[,;] ")
_HUNK_HEADER = re.compile(r"@@(?<![^\n]@@).*$", re.MULTILINE)
_SEARCH_BLOCK = re.compile(r"^[-<]{7} SEARCH\n", re.MULTILINE)
_REPLACE_MARK = re.compile(r"^[+>]{7} REPLACE", re.MULTILINE)
_OPERATIONS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}


class Change(NamedTuple):
    """`old` is the text that `new` replaces. It is None when `new` is the whole file, and empty when not known."""

    path: str
    old: str | None
    new: str
    is_everywhere: bool = False  # Every occurrence is replaced.
    is_by_line: bool = False  # Both texts are whole lines, as in a patch.


def changes_of(conventions: Conventions, call: Part) -> Iterator[Change]:
    """What a call's edits and patches do to files if it succeeds, as far as its input says."""
    for inner in conventions.calls_in(call):
        kind = conventions.of(inner).kind
        if kind == "edit":
            yield from _edit_changes(conventions, inner)
        elif kind == "run" and conventions.target(inner).startswith("apply_patch"):
            yield from _patch_changes(conventions.target(inner))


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
    paths = [path] if path else _NEXT_PATH.split(conventions.target(call))
    yield from changes or [Change(each, "", "") for each in paths if each]


def _replacement(path: str, given: Any) -> Change | None:
    texts = sorted(pair for pair in given.items() if isinstance(pair[1], str)) if isinstance(given, dict) else []
    old = next((text for name, text in texts if _OLD_ARGUMENT.match(name)), None)
    new = next((text for name, text in texts if _NEW_ARGUMENT.match(name)), None)
    if new is None or (old is None and any(given.get(name) is not None for name in _PLACE_ARGUMENTS)):
        return None
    if given.get("append") is True or given.get("mode") == "append":
        return None
    is_everywhere = any(given.get(name) is True for name in _EVERYWHERE) or given.get("expected_replacements", 1) != 1
    return Change(path, old, new, is_everywhere)


def _search_changes(path: str, diff: str) -> Iterator[Change]:
    for block in _SEARCH_BLOCK.split(diff)[1:]:
        old, _, new = _REPLACE_MARK.split(block)[0].partition("=======\n")
        yield Change(path, old, new, is_by_line=True)


def _patch_changes(patch: str) -> Iterator[Change]:
    pieces = _PATCH_HEADER.split(patch) if "*** " in patch else []
    for operation, path, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        yield from _file_patch_changes(operation, path.strip(), body.partition("\n*** End Patch")[0])


def _file_patch_changes(operation: str, path: str, body: str) -> Iterator[Change]:
    def side(hunk: str, signs: tuple[str, ...]) -> list[str]:
        return [line[1:] for line in hunk.strip("\n").split("\n") if line[:1] in signs]

    if operation != "Update":
        yield Change(path, None, "\n".join(side(body, ("+",))))
        return
    if moved := _MOVE.match(body):
        yield Change(path, None, "")
        path, body = moved[1].strip(), body[moved.end() :]
        yield Change(path, "", "")
    for hunk in filter(str.strip, _HUNK_HEADER.split(body)):
        # A blank line of context often lacks its space.
        old, new = side(hunk, ("", " ", "-")), side(hunk, ("", " ", "+"))
        yield Change(path, "".join(f"{x}\n" for x in old), "".join(f"{x}\n" for x in new), is_by_line=True)
