"""A Python client for the Turnfold server."""

from turnfold.connection import Connection
from turnfold_protocol.errors import ErrorCode, TurnfoldError

__all__ = ["Connection", "ErrorCode", "TurnfoldError"]
