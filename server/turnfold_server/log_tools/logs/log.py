"""What reading a file gives, or raises."""

from dataclasses import dataclass, field
from typing import NamedTuple

from turnfold_engine.base.parts import Json
from turnfold_protocol.base import Notice
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.log_tools.logs.records import Record


class Usage(NamedTuple):
    """The provider's count of one request."""

    messages: int  # how many of the log's first messages were sent
    tokens: int


@dataclass(frozen=True)
class Log:
    source: str  # the kind of file, in words
    format: str
    messages: list[Json]
    warnings: list[str] = field(default_factory=list)
    model: str | None = None  # the latest one used
    body: Json | None = None  # the whole request, if the file was one
    body_key: str | None = None  # the key in `body` that holds the messages
    usage: list[Usage] = field(default_factory=list)  # oldest first
    records: list[Record] = field(default_factory=list, repr=False, compare=False)  # for `write_log`

    @property
    def notices(self) -> list[Notice]:
        return [Notice(code="log-damaged", message=message) for message in self.warnings]


class LogError(TurnfoldError):
    def __init__(self, name: str, line: int | None, cause: str) -> None:
        place = name if line is None else f"{name}, line {line}"
        super().__init__(ErrorCode.PARSE_ERROR, f"{place}: {cause}")
        self.line = line
