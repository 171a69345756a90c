"""The one failure that is the client's own."""

from turnfold_protocol.errors import ErrorCode, TurnfoldError


class ServerUnavailableError(TurnfoldError):
    """The server could not be started, or it has gone."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.INTERNAL_ERROR, message)
