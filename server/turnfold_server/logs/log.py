"""What reading a file gives, or raises."""

from dataclasses import dataclass, field

from turnfold_engine.parts import Json
from turnfold_protocol.errors import ErrorCode, TurnfoldError


@dataclass(frozen=True)
class Log:
    source: str  # the kind of file, in words
    format: str
    messages: list[Json]
    warnings: list[str] = field(default_factory=list)
    model: str | None = None  # the latest one used
    body: Json | None = None  # the whole request, if the file was one
    body_key: str | None = None  # where the messages stand in it


class LogError(TurnfoldError):
    def __init__(self, name: str, line: int | None, cause: str) -> None:
        place = name if line is None else f"{name}, line {line}"
        super().__init__(ErrorCode.PARSE_ERROR, f"{place}: {cause}")
        self.line = line
