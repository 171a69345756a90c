"""The only error that the client raises on its own account. All others come from the server."""

from turnfold_protocol.errors import ErrorCode, TurnfoldError


class ServerUnavailableError(TurnfoldError):
    """The server could not be started, or it has gone."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.INTERNAL_ERROR, message)
