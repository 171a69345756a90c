"""Turns a failure of the database into an error that gives its address, the cause and the remedy."""

import psycopg

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.stores.encoding import Damaged
from turnfold_server.stores.store import store_failure

REBUILD = "Restore the database, or drop all the turnfold_ tables and restart the servers."
_RETRY = "Try again: the server reconnects by itself."
_RESTORE = "Delete the conversation with `session/delete` or `turnfold gc --key`, then import it from a backup."
_GRANT = "Let this role create tables in the first schema on its search_path, and read and write them."

# By SQLSTATE, or by its first two characters, which are its class.
_KNOWN = {
    "25006": ("it is read-only", "Point the URL at the primary, or allow writes."),
    "3F000": ("the role has no schema for the tables", _GRANT),
    "42501": ("permission is denied", _GRANT),
    "42P01": ("a table is missing", REBUILD),
    "42P07": ("its tables have no schema version", REBUILD),
    "53100": ("its disk is full", "Give it more space, then try again. `turnfold gc` makes room within its tables."),
    "53": ("it has run out of a resource", _RETRY),
    "57014": ("it is too slow, or a lock is held", "Try again, or raise TURNFOLD_STORE_TIMEOUT."),
    "XX": ("it reports damage or an internal error", "Check the database's log."),
}


class Unusable(Exception):
    """Trying again would not help."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause, self.remedy = cause, remedy


class Unreachable(Unusable):
    def __init__(self, error: psycopg.Error) -> None:
        cause = f"it cannot be reached ({_said(error)})"
        super().__init__(cause, f"Check the URL, and that the database is up. {_RETRY}")


class Silent(Unusable):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"it gave no answer in {seconds:g} s", f"{_RETRY} If it is only slow, raise TURNFOLD_STORE_TIMEOUT."
        )


def failure(location: str, error: psycopg.Error | Damaged | Unusable) -> TurnfoldError:
    if isinstance(error, Unusable):
        return store_failure(location, error.cause, error.remedy)
    if isinstance(error, Damaged):
        return store_failure(location, f"{error} is damaged", _RESTORE)
    state = error.sqlstate or ""
    cause, remedy = _KNOWN.get(state) or _KNOWN.get(state[:2]) or ("a query failed", _RETRY)
    return store_failure(location, f"{cause} ({_said(error)})", remedy)


def _said(error: psycopg.Error) -> str:
    """Only the first line, since the detail can quote a row. So can the first line of a complaint about a value."""
    if isinstance(error, psycopg.DataError):
        return type(error).__name__
    return " ".join((error.diag.message_primary or str(error)).partition("\n")[0].split())
