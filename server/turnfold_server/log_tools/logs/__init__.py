"""Reads a saved conversation, whoever saved it, into the messages that its host would now hold.

A host's own compactions are undone: the original messages replace its summary, if the file still has them.
"""

from dataclasses import replace

from turnfold_engine.formats import FORMATS
from turnfold_server.log_tools.logs.line_numbers import line_of
from turnfold_server.log_tools.logs.log import Log, LogError
from turnfold_server.log_tools.logs.readers import READERS
from turnfold_server.log_tools.logs.records import Unreadable, decode_text, split_records

__all__ = ["Log", "LogError", "read_log"]


def read_log(data: bytes, name: str, format_name: str | None = None) -> Log:
    """`name` is only for messages: the content alone says what the file is."""
    try:
        text = decode_text(data)
        return _read(text, format_name)
    except Unreadable as problem:
        line = problem.line or (line_of(text, problem.path) if problem.path else None)
        raise LogError(name, line, problem.cause) from None


def _read(text: str, format_name: str | None) -> Log:
    if format_name is not None and format_name not in FORMATS:
        raise Unreadable(None, f"there is no format {format_name!r}; the formats are {', '.join(FORMATS)}")
    records, warnings = split_records(text)
    reader = next(reader for reader in READERS if reader.recognises(records))
    log = reader.read(records, format_name)
    if not log.messages:
        raise Unreadable(None, f"this {log.source} holds no messages")
    if format_name not in (None, log.format):
        raise Unreadable(None, f"this {log.source} is in the format {log.format}, not {format_name}")
    return replace(log, warnings=[*log.warnings, *warnings])
