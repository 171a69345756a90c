"""Arguments that several commands take."""

import argparse
import re
import sys
from decimal import Decimal
from pathlib import Path

from turnfold_engine.formats import FORMATS
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.logs import Log, read_log

STDIN = "-"

_COUNT = re.compile(r"(\d{1,3}(?:[,_]\d{3})+|\d+(?:\.\d+(?=[km]))?)([km]?)", re.ASCII)
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}
_LARGEST_COUNT = 2**53


def token_count(text: str) -> int:
    """An argparse type: `128000`, `128,000`, `128k` or `1.5M`, and zero too."""
    match = _COUNT.fullmatch(text.strip().lower())
    count = Decimal(match[1].replace(",", "")) * _SCALES[match[2]] if match else None
    if count is None or count > _LARGEST_COUNT or count % 1:
        raise argparse.ArgumentTypeError(f"expected a whole number such as 128000, 128,000 or 128k, not {text!r}")
    return int(count)


def positive_token_count(text: str) -> int:
    """An argparse type: as `token_count`, but not zero."""
    if count := token_count(text):
        return count
    raise argparse.ArgumentTypeError("expected more than zero")


def refusal(message: str) -> TurnfoldError:
    """For arguments that parse, but will not do."""
    return TurnfoldError(ErrorCode.INVALID_PARAMS, message)


def add_room(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add("--limit", metavar="N", type=positive_token_count, required=True, help="the model's window, such as 128k")
    add("--reserve", metavar="N", type=token_count, default=0, help="room to leave for the reply (default: 0)")


def add_state_dir(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--state-dir", metavar="DIR", help="where the store is (default: your data folder)")


def add_tokenizer(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tokenizer",
        metavar="NAME",
        default="auto",
        help="o200k_base, cl100k_base, the path of either's vocabulary, estimate, "
        "or auto (default): o200k_base if it is installed, else the estimate",
    )


def add_log_file(parser: argparse._ActionsContainer, name: str = "file", nargs: str | None = None) -> None:
    """The values of it and of `--format` are for `load_log`."""
    help_text = "a host's log, a JSON list of messages or a request body; - reads stdin"
    parser.add_argument(name, metavar="FILE", nargs=nargs, help=help_text)
    parser.add_argument("--format", choices=FORMATS, metavar="NAME", help=f"if not detected: {', '.join(FORMATS)}")


def load_log(file: str, format_name: str | None = None) -> Log:
    return read_log(read_file(file), file_name(file), format_name)


def read_file(file: str) -> bytes:
    return sys.stdin.buffer.read() if file == STDIN else Path(file).read_bytes()


def file_name(file: str) -> str:
    return "stdin" if file == STDIN else file
