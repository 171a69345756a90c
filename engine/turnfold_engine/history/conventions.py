"""Works out what a tool call does, and what it is about, from the tool's name and its arguments."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.parts import Part
from turnfold_engine.history.hosts import HOSTS
from turnfold_protocol.settings import Convention, ToolKind

# For each name, the argument that a call must have, if there is one, and the convention.
_BUILT_IN = {
    name: (argument, Convention(kind=kind))
    for host in HOSTS.values()
    for kind, names in host.tools.items()
    for name, argument in re.findall(r"(\w+)(?:\((\w+)\))?", " ".join(names))
}
_UNKNOWN = Convention()
_RUN = Convention(kind="run")
PATH_ARGUMENTS = ("path", "filePath", "file_path", "absolute_path", "notebook_path", "target_file")
_ASKING = r"\b(?:ask|(?:confirm|check|clarify) with) (?:user|human|operator)\b|\b(?:user|human) input$"
# A tool that no listed host has is known by the words of its name, if its call also has one of these arguments.
_GENERAL: list[tuple[ToolKind, str, tuple[str, ...]]] = [
    ("edit", r"\b(?:edit|write|create) file$|\b(?:str replace|search replace|replace string)\b", PATH_ARGUMENTS),
    ("read", r"\b(?:read|view)(?: text)? file$", PATH_ARGUMENTS),
    ("run", r"\b(?:bash|shell|terminal|(?:run|exec|execute) (?:command|cmd))\b", ("command", "cmd")),
    ("tell", r"\b(?:message|notify|tell|reply)(?: to)? user\b", ("message", "text", "content")),
    ("ask", _ASKING, ("question", "questions", "prompt", "query", "message")),
]
# An unknown tool only reads if its name has one of the first verbs, and none of the second.
_READING = re.compile(
    r"\b(?:get|list|search|find|read|fetch|query|lookup|look|show|view|describe|check|count|calculate|think|recall"
    r"|browse|inspect|retrieve|grep|glob|status|info|details?)\b"
)
_WRITING = re.compile(
    r"\b(?:and|or|create|update|delete|remove|set|add|send|write|mark|save|replace|cancel|pay|run|execute|in|out)\b"
)
_WRITING_ORDER = re.compile(  # An argument's name and its text, which overrule the tool's name: HTTP, SQL and GraphQL.
    r"(?i)method (?:post|put|patch|delete)\Z|(?:sql|query|statement) (?:insert\s+into|update\s+\S+\s+set|delete\s+from"
    r"|(?:create|alter|drop|truncate)\s+table|mutation\s*+\w*+\s*+[({])"
)
_WORD_BREAK = re.compile(r"[\W_]++|(?<=[a-z])(?=[A-Z])")
_TARGET_ARGUMENTS = (
    *("command", "commands", "cmd", "pattern", "query", "queries", *PATH_ARGUMENTS, "dir_path", "paths"),
    *("url", "name", "skill", "skill_name", "subject", "title", "description"),
)
_SHORT_ARGUMENT_CHARS = 80
_SHOWN_ARGUMENTS = 4
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: (.+)|\[([^\]\n#]+)#\w+\])", re.MULTILINE)
_SKILL_FILE = re.compile(r"(?:^|[/\\])SKILL\.md$|^skill://")
_PRINT = re.compile(r"(?:cat|sed -n \S++) [^\s<>]++")
_SHELL_FLAGS = (["-c"], ["-lc"])

_SCRIPT_CALL = re.compile(r"\btools\.(\w+)\(")
# A string that is never closed runs to the end of the script, so that no quote is tried twice.
_LITERAL = r"""(?:"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?)"""
_SCRIPT_VALUE = re.compile(rf"""(?:["']?\b(\w++)["']?: *+)?({_LITERAL}|\b\d++)""", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "u": "\\u"}
_MOST_SCRIPT_CALLS = 20
# A script that calls several tools is of the first of these kinds that it has.
_SCRIPT_KINDS: tuple[ToolKind, ...] = ("todo", "ask", "edit", "run", "poll", "agent")


class _Facts(NamedTuple):
    call: Part  # Holding it keeps its `id` from being used again.
    calls: list[Part]
    kind: ToolKind
    target: str


class Conventions:
    """It remembers each call that it is asked about, so make one for each plan."""

    def __init__(self, overrides: Mapping[str, Convention]) -> None:
        self._overrides = overrides
        self._known: dict[int, _Facts] = {}

    def of(self, call: Part) -> Convention:
        if stated := self._overrides.get(call.name):
            return stated
        needed, convention = _BUILT_IN.get(call.name.lower(), ("", _UNKNOWN))
        if convention is _UNKNOWN:
            return _by_general_rules(call)
        if convention.kind == "script" and "command" in arguments(call):
            return _RUN  # Several hosts give the name `exec` to a plain shell.
        return _UNKNOWN if needed and needed not in arguments(call) else convention

    def calls_in(self, call: Part) -> list[Part]:
        """The calls that a script makes, or one for each file of a read. Any other call stands for itself."""
        return self._facts(call).calls

    def kind(self, call: Part) -> ToolKind:
        return self._facts(call).kind

    def target_argument(self, call: Part) -> str | None:
        named, given = self.of(call).target, arguments(call)
        return next((name for name in ((named,) if named else _TARGET_ARGUMENTS) if given.get(name)), None)

    def target(self, call: Part) -> str:
        """The file, command or query that a call is about, or else its short arguments. It may be empty."""
        return self._facts(call).target

    def _facts(self, call: Part) -> _Facts:
        if known := self._known.get(id(call)):
            return known
        kind, calls = self.of(call).kind, [call]
        if kind == "script":
            calls = list(_script_calls(call)) or calls
            kinds = {self.of(inner).kind for inner in calls}
            kind = next((each for each in _SCRIPT_KINDS if each in kinds), "other")
        elif kind == "read" and isinstance(files := arguments(call).get("files"), list):
            calls = [replace(call, input=file if isinstance(file, dict) else {"path": file}) for file in files] or calls
        target = "; ".join(filter(None, map(self._own_target, calls)))
        if (kind == "read" or (kind == "run" and _PRINT.fullmatch(target))) and _SKILL_FILE.search(target):
            kind = "skill"
        known = self._known[id(call)] = _Facts(call, calls, kind, target)
        return known

    def _own_target(self, call: Part) -> str:
        if argument := self.target_argument(call):
            return _as_text(call.input[argument], "; " if argument in ("commands", "queries", "paths") else " ")
        values = [call.input] if isinstance(call.input, str) else arguments(call).values()
        texts = [value for value in values if isinstance(value, str)]
        if files := [found[1] or found[2] for text in texts for found in _PATCHED_FILE.finditer(text)]:
            return ", ".join(dict.fromkeys(files))
        if isinstance(call.input, str):
            return call.input
        short = {name: _as_text(value, " ") for name, value in short_arguments(call).items()}
        return "".join(short.values()) if len(short) == 1 else ", ".join(f"{name}={short[name]}" for name in short)


def arguments(call: Part) -> dict[str, Any]:
    return call.input if isinstance(call.input, dict) else {}


def short_arguments(call: Part) -> dict[str, Any]:
    """The first few arguments, by name, that are short enough to show: scalars, and lists of them."""
    short = [(name, value) for name, value in sorted(arguments(call).items()) if _is_short(value)]
    return dict(short[:_SHOWN_ARGUMENTS])


def texts_in(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each string in a call's input, with the name of the argument that holds it."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key in sorted(value):
            yield from texts_in(value[key], key)
    elif isinstance(value, list):
        for inner in value:
            yield from texts_in(inner, name)


def joined_texts(value: object, separator: str = "\n") -> str:
    return separator.join(text for _, text in texts_in(value))


def is_compress(call: Part) -> bool:
    """Whether this calls the kernel's `compress`, with or without the prefix that a host gives to a server's tools."""
    return call.name == "compress" or call.name.endswith(("turnfold_compress", "turnfold__compress"))


def seems_to_read(call: Part) -> bool:
    words = _WORD_BREAK.sub(" ", call.name.rpartition("__")[2]).lower()
    orders = (f"{key} {text[:80].strip()}" for key, text in texts_in(call.input))
    return bool(_READING.search(words)) and not (_WRITING.search(words) or any(map(_WRITING_ORDER.match, orders)))


def _by_general_rules(call: Part) -> Convention:
    given = arguments(call)
    for kind, needed in _kinds_named(call.name):
        if target := next((name for name in needed if given.get(name)), None):
            # An editor with several commands, such as Anthropic's, also reads.
            is_view = kind == "edit" and given.get("command") == "view"
            return Convention(kind="read" if is_view else kind, target=target)
    return _UNKNOWN


@lru_cache(maxsize=256)
def _kinds_named(tool: str) -> list[tuple[ToolKind, tuple[str, ...]]]:
    words = _WORD_BREAK.sub(" ", tool).lower()
    return [(kind, needed) for kind, pattern, needed in _GENERAL if re.search(pattern, words)]


def _is_short(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    is_flat = all(isinstance(item, str | int | float) for item in items)
    return is_flat and 0 < len(_as_text(value, " ")) <= _SHORT_ARGUMENT_CHARS


def _as_text(value: object, separator: str) -> str:
    if isinstance(value, list):
        # A command such as ["bash", "-lc", "make"] is about what the shell is given.
        return separator.join(map(str, value[2:] if value[1:2] in _SHELL_FLAGS else value))
    return joined_texts(value, " ") if isinstance(value, dict) else str(value)


def _script_calls(call: Part) -> Iterator[Part]:
    """Reads `tools.name({key: "value"})` without running it, so only literal arguments are found."""
    pieces = _SCRIPT_CALL.split(joined_texts(call.input), _MOST_SCRIPT_CALLS)
    literals = [[(key, _unquoted(value)) for key, value in _SCRIPT_VALUE.findall(piece)] for piece in pieces[::2]]
    # A patch is often put in a variable ahead of its call.
    patches = (text for found in literals for _, text in found if text.lstrip().startswith("*** Begin Patch"))
    for name, found in zip(pieces[1::2], literals[1:], strict=True):
        given = next(patches, "") if "patch" in name else {key: text for key, text in reversed(found) if key}
        yield replace(call, name=name, input=given)


def _unquoted(literal: str) -> str:
    if literal.isdigit():
        return literal
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), literal[1:-1])
