"""Error codes, and the exception that carries one."""

from enum import IntEnum


class ErrorCode(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    SERVER_NOT_INITIALIZED = -32002
    REQUEST_CANCELLED = -32800
    HISTORY_NOT_HELD = 1001
    UNKNOWN_HANDLE = 1002
    STORE_FAILED = 1003


class TurnfoldError(Exception):
    """A failure that the caller is told about. Any other exception is a bug."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class InvalidFieldError(TurnfoldError):
    """A bad value at `path` in the params. It is worded like msgspec's errors, so that all bad fields read alike."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(ErrorCode.INVALID_PARAMS, f"{problem} - at `$.{path}`")
        self.path = path
        self.problem = problem


def invalid_params(path: str, problem: str) -> TurnfoldError:
    return InvalidFieldError(path, problem)
