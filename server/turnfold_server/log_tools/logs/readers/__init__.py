"""One module for each kind of file."""

from typing import Protocol

from turnfold_server.log_tools.logs.log import Log
from turnfold_server.log_tools.logs.readers import (
    claude_code,
    codex,
    gemini_cli,
    message_list,
    mini_swe_agent,
    opencode,
    pi,
    request_body,
)
from turnfold_server.log_tools.logs.records import Record


class Reader(Protocol):
    def recognises(self, records: list[Record]) -> bool: ...

    def read(self, records: list[Record], format_name: str | None) -> Log:
        """`format_name` is the user's choice, which matters only for a file that could be in several formats."""


# The first to recognise a file reads it, so the general ones come last.
READERS: list[Reader] = [claude_code, pi, codex, gemini_cli, opencode, mini_swe_agent, request_body, message_list]
