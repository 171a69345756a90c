"""The arguments that both `compact` and `simulate` take."""

import argparse
import sys
from pathlib import Path

from turnfold_engine.formats import FORMATS
from turnfold_server.cli.arguments import positive_token_count, token_count
from turnfold_server.log_tools.logs import Log, read_log

STDIN = "-"


def add_room(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add("--limit", metavar="N", type=positive_token_count, required=True, help="the model's window, such as 128k")
    add("--reserve", metavar="N", type=token_count, default=0, help="room to leave for the reply (default: 0)")


def add_log_file(
    parser: argparse._ActionsContainer, name: str = "file", nargs: str | None = None, also: str = ""
) -> None:
    """Adds FILE and `--format`, whose values are the arguments of `load_log`."""
    help_text = f"{also}a host's log, a JSON list of messages or a request body; - reads stdin"
    parser.add_argument(name, metavar="FILE", nargs=nargs, help=help_text)
    parser.add_argument("--format", choices=FORMATS, metavar="NAME", help=f"if not detected: {', '.join(FORMATS)}")


def load_log(file: str, format_name: str | None = None) -> Log:
    if file == STDIN:
        return read_log(sys.stdin.buffer.read(), file_name(file), format_name)
    return read_log(Path(file).read_bytes(), file, format_name, Path(file))


def file_name(file: str) -> str:
    return "stdin" if file == STDIN else file
