"""Paths as calls give them, on any system. No disk is read, so two paths can only be the same, maybe so, or not."""

import posixpath
import re

_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:")
_EXPANDED = re.compile(r"[$*?`%{]")


def resolved(folder: str | None, path: str) -> str | None:
    """A path with forward slashes, or None if the history does not say which file it names.

    `folder` is empty for the one that the agent started in, while its name is not known, and None if it is not known
    which folder it is.
    """
    path = path.replace("\\", "/")
    if not _ABSOLUTE.match(path):
        if folder is None:
            return None
        path = posixpath.join(folder, path)
    path = posixpath.normpath(path)
    return "" if path == "." else path[0].upper() + path[1:] if path[1:2] == ":" else path


def in_shell(folder: str | None, word: str) -> str | None:
    """The same for a word that a shell may expand."""
    return None if word == "-" or _EXPANDED.search(word) else resolved(folder, word)


def file_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def may_be_same(path: str, other: str) -> bool:
    """Whether one path may be a shorter way to write the other. A shell on Windows has `/c/` for `C:/`."""
    path, other = sorted((path.lower(), other.lower()), key=len)
    return path == other or other.endswith("/" + re.sub(r"\A(?:\.\./|~/|[a-z]:/|/[a-z]/|/)+", "", path))


def may_be_one_file(path: str, other: str) -> bool:
    """For resolved paths. Two that lead down from the first folder name one file only if they are the same."""
    lead_down = not any(_ABSOLUTE.match(each) or each.startswith("..") for each in (path, other))
    return path.lower() == other.lower() if lead_down else may_be_same(path, other)
