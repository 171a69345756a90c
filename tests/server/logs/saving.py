"""Small helpers for writing a log and reading it back."""

import json

from turnfold_server.log_tools.logs import read_log


def as_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def read(*records, format_name=None):
    return read_log(as_lines(records), "saved", format_name)


def text(words):
    return {"type": "text", "text": words}
