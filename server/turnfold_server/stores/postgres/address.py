"""Reads a database's URL. No message quotes it, since it may hold a password."""

from typing import NamedTuple

from psycopg import ProgrammingError
from psycopg.abc import ConnDict
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from turnfold_protocol.errors import invalid_params

_CONNECT_SECONDS = 4  # for each host that the URL names
_DEFAULTS: ConnDict = {"connect_timeout": _CONNECT_SECONDS, "fallback_application_name": "turnfold"}


class Address(NamedTuple):
    conninfo: str
    shown: str

    def __repr__(self) -> str:
        return self.shown


def read_address(url: str) -> Address:
    try:
        params = conninfo_to_dict(url)
    except (ProgrammingError, UnicodeError):
        params = None
    user, host, port, name = (str((params or {}).get(part, "")) for part in ("user", "host", "port", "dbname"))
    # After a bare `@` or `/` in a password, libpq takes the rest of it for one of these, and quotes it in its errors.
    is_misread = "@" in host + name or not all(each.isdecimal() for each in port.split(",") if each)
    if params is None or is_misread or "\0" in url:
        raise invalid_params(
            "initializationOptions.store",
            "Expected a URL such as postgresql://user:password@host:5432/database, with only libpq's parameters. "
            "Percent-encode any @, /, ? or % in the password",
        )
    shown = "".join(["postgresql://", user and f"{user}@", host, port and f":{port}", f"/{name}"])
    return Address(make_conninfo("", **(_DEFAULTS | params | {"client_encoding": "UTF8"})), shown)
