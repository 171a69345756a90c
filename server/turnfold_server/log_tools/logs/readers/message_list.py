"""Bare messages: one JSON list, or one message a line."""

from turnfold_server.log_tools.logs.log import Log, detect_format
from turnfold_server.log_tools.logs.records import Record


def recognises(records: list[Record]) -> bool:
    return True


def read(records: list[Record], format_name: str | None) -> Log:
    format_name = format_name or detect_format(records)
    return Log("message list", format_name, [record.as_message(format_name) for record in records])
