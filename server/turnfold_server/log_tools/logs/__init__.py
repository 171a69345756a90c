"""Reads a saved conversation, whoever saved it, into the messages that its host would now hold.

A host's own compactions are undone: the original messages replace its summary, if the file still has them.
"""

from dataclasses import replace
from pathlib import Path

from turnfold_engine.formats import FORMATS
from turnfold_server.log_tools.logs.codex_forks import with_inherited
from turnfold_server.log_tools.logs.line_numbers import line_of
from turnfold_server.log_tools.logs.log import HOSTS, Log, LogError
from turnfold_server.log_tools.logs.readers import READERS
from turnfold_server.log_tools.logs.records import Unreadable, decode_text, decompressed, split_records

__all__ = ["Log", "LogError", "read_log"]

# Other hosts write logs that look like these, so a fault this early may mean that the file is of another kind.
_OPENING_LINES = 5


def read_log(data: bytes, name: str, format_name: str | None = None, path: Path | None = None) -> Log:
    """`name` is only for messages: the content alone says what the file is.

    With the file's `path`, a log that continues another is read together with it.
    """
    try:
        text = decode_text(decompressed(data))
        return _read(text, format_name, path)
    except Unreadable as problem:
        line = problem.line or (line_of(text, problem.path) if problem.path else None)
        hint = f". If this is a log, it must be one of {HOSTS}" if line and line <= _OPENING_LINES else ""
        raise LogError(name, line, problem.cause + hint) from None


def _read(text: str, format_name: str | None, path: Path | None) -> Log:
    if format_name is not None and format_name not in FORMATS:
        raise Unreadable(None, f"there is no format {format_name!r}; the formats are {', '.join(FORMATS)}")
    records, warnings = split_records(text)
    records, missing = with_inherited(records, path)
    reader = next(reader for reader in READERS if reader.recognises(records))
    log = reader.read(records, format_name)
    if not log.messages:
        raise Unreadable(None, f"this {log.source} holds no messages" + "".join(f". {each}" for each in missing))
    if format_name not in (None, log.format):
        raise Unreadable(None, f"this {log.source} is in the format {log.format}, not {format_name}")
    return replace(log, warnings=[*missing, *log.warnings, *warnings])
