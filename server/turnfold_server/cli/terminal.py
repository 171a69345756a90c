"""How commands talk to a person. Text from a log is never markup, and never an escape sequence."""

import re
import sys
from typing import TYPE_CHECKING

import msgspec

from turnfold_protocol.errors import InvalidFieldError, TurnfoldError
from turnfold_server.cli.arguments import FLAGS

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NAMED_FIELD = re.compile(r"`(\w+)`")
_PASSWORD = re.compile(r"(postgres(?:ql)?:/+[^\s:@/]*:)\S*(?=@)|([?&]password=)[^\s&]*")


def console(*, stderr: bool = False) -> "Console":
    """Strings are printed as they are; `rich.text.Text` adds style."""
    from rich.console import Console  # It is slow to import, and many commands print no table.

    class PipedConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # `main` deals with it, the same way for every command

    return PipedConsole(stderr=stderr, markup=False, emoji=False, highlight=False)


def one_line(text: str) -> str:
    """The text with its line breaks and terminal control characters escaped."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def describe(error: TurnfoldError | OSError) -> str:
    """The failure in one line, naming the flag where the service names its field."""
    if isinstance(error, OSError):
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    elif isinstance(error, InvalidFieldError) and (flag := FLAGS.get(error.path.partition("[")[0])):
        message = with_flags(f"{flag}: {error.problem}")
    else:
        message = with_flags(error.message)
    return one_line(without_passwords(message))


def without_passwords(message: str) -> str:
    """An error quotes an argument that is in the wrong place, and that may be a database's URL."""
    return _PASSWORD.sub(r"\1\2***", message)


def with_flags(message: str) -> str:
    """The service's message, with each field that it mentions replaced by the flag that sets it."""
    return _NAMED_FIELD.sub(lambda found: FLAGS.get(found[1], found[0]), message)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def pretty_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def print_json(value: object) -> None:
    sys.stdout.buffer.write(pretty_json(value))
    sys.stdout.flush()
