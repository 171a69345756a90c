"""Works out what a tool call did from the tool's name, its arguments and its result."""

import re
from collections.abc import Mapping
from typing import Any

from turnfold_engine.base.parts import Part
from turnfold_protocol.settings import Convention, ToolKind

_KNOWN_TOOLS: dict[ToolKind, str] = {
    "read": "read read_file",
    "edit": "edit write multiedit notebookedit apply_patch replace write_file",
    "run": "bash shell shell_command exec_command run_shell_command",
    "skill": "skill activate_skill",
    "todo": "todo todowrite write_todos update_plan",
    "task-create": "taskcreate",
    "task-update": "taskupdate",
}
_BUILT_IN = {name: Convention(kind=kind) for kind, names in _KNOWN_TOOLS.items() for name in names.split()}
_UNKNOWN = Convention()
_TARGET_ARGUMENTS = (
    *("command", "cmd", "pattern", "query", "path", "filePath", "file_path", "absolute_path", "notebook_path"),
    *("url", "name", "skill", "subject", "description"),
)
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: (.+)|\[([^\]\n#]+)#\w+\])", re.MULTILINE)
_SKILL_FILE = re.compile(r"(?:^|[/\\])SKILL\.md$|^skill://")
# In a format with no error flag, a failure is recognised by the start of the result's text.
_FAILURE = re.compile(
    r"\A\s*(?:error\b|traceback \(|apply_patch verification failed)"
    r"|^(?:process exited with code|exit code:?|<returncode>) ?-?[1-9]",
    re.IGNORECASE | re.MULTILINE,
)
_REJECTION = re.compile(r"STOP\b|(?i:invalid|unknown|malformed|required|missing|expected|\bmust\b)")
_EXIT_CODE_FIELD = re.compile(r'"metadata":\s*\{\s*"exit_code":\s*-?[1-9]')
_ERROR_WORD = re.compile(r"error|exception|fail|fatal|panic|denied|not found|no such|cannot|unable", re.IGNORECASE)
_NAMED_ERROR = re.compile(r"(?:error|exception|fatal|panic)(?:\[\w+\]| \w+\d)?:", re.IGNORECASE)
_EDGE_CHARS = 300
_SCANNED_CHARS = 4000


class Conventions:
    def __init__(self, overrides: Mapping[str, Convention]) -> None:
        self._overrides = overrides

    def of(self, call: Part) -> Convention:
        return self._overrides.get(call.name) or _BUILT_IN.get(call.name.lower(), _UNKNOWN)

    def kind(self, call: Part) -> ToolKind:
        kind = self.of(call).kind
        return "skill" if kind == "read" and _SKILL_FILE.search(self.target(call)) else kind

    def target_argument(self, call: Part) -> str | None:
        named = self.of(call).target
        return next((name for name in ((named,) if named else _TARGET_ARGUMENTS) if arguments(call).get(name)), None)

    def target(self, call: Part) -> str:
        """The file, command or query that a call is about; empty when it names none."""
        if argument := self.target_argument(call):
            value = call.input[argument]
            return " ".join(map(str, value)) if isinstance(value, list) else str(value)
        texts = [call.input] if isinstance(call.input, str) else arguments(call).values()
        files = (
            found[1] or found[2] for text in texts if isinstance(text, str) for found in _PATCHED_FILE.finditer(text)
        )
        return ", ".join(dict.fromkeys(files))


def arguments(call: Part) -> dict[str, Any]:
    return call.input if isinstance(call.input, dict) else {}


def is_compress(call: Part) -> bool:
    """Whether this calls the kernel's `compress`, with or without the prefix that a host gives to a server's tools."""
    return call.name == "compress" or call.name.endswith(("turnfold_compress", "turnfold__compress"))


def is_failed_compress(result: Part) -> bool:
    """Whether this result of a `compress` call is a rejection. The text is read too, as a format may have no flag."""
    opening = result.text[:_EDGE_CHARS].strip().partition("\n")[0]
    return has_failed(result) or bool(_REJECTION.search(opening) or _ERROR_WORD.search(opening))


def has_failed(result: Part) -> bool:
    text = result.text
    says_so = _FAILURE.search(text[:_EDGE_CHARS]) or _EXIT_CODE_FIELD.search(text[-_EDGE_CHARS:])
    return result.outcome == "failed" or bool(says_so)


def error_summary_line(error: str) -> str:
    """The most telling line of a failure: one that names an error, else one with an error word, else the last."""
    if len(error) > 2 * _SCANNED_CHARS:
        error = f"{error[:_SCANNED_CHARS]}\n{error[-_SCANNED_CHARS:]}"
    lines = [line.strip() for line in error.splitlines() if line.strip()] or [""]
    # A traceback ends with its cause; a compiler starts with it.
    ordered = lines[::-1] if "Traceback (" in error else lines
    return next((line for sign in (_NAMED_ERROR, _ERROR_WORD) for line in ordered if sign.search(line)), lines[-1])
