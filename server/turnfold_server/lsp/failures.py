"""Turns an exception into an error for the client. A bug's message may quote a conversation, so it is left out."""

import traceback

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.logs import logger_for

logger = logger_for(__name__)


def explain(error: BaseException) -> TurnfoldError:
    """The error to tell the client. A bug is named by its type, and its stack is logged."""
    while isinstance(error, BaseExceptionGroup):  # a task group wraps what its tasks raise
        error = error.exceptions[0]
    if isinstance(error, TurnfoldError):
        return error
    message = f"Internal error: {type(error).__name__}"
    logger.error("turnfold: %s\n%s", message, "".join(traceback.format_tb(error.__traceback__)).rstrip())
    return TurnfoldError(ErrorCode.INTERNAL_ERROR, message)
