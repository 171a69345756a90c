"""Arguments that several commands take."""

import argparse
import re
from decimal import Decimal

from turnfold_protocol.errors import ErrorCode, TurnfoldError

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


def usage_error(message: str) -> TurnfoldError:
    """The error for arguments that parse but cannot be used."""
    return TurnfoldError(ErrorCode.INVALID_PARAMS, message)


def add_state_dir(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--state-dir", metavar="DIR", help="where the store is (default: your data folder)")


def add_store(parser: argparse._ActionsContainer) -> None:
    add_state_dir(parser)
    add_shared_store(parser)


def add_shared_store(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--store", metavar="URL", help="a postgresql:// URL, or sqlite (default: $TURNFOLD_STORE, else sqlite)"
    )
    parser.add_argument(
        "--namespace", metavar="NAME", help="a tenant or application in that store (default: $TURNFOLD_NAMESPACE)"
    )


def add_tokenizer(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tokenizer",
        metavar="NAME",
        default="auto",
        help="o200k_base, cl100k_base, the path of either's vocabulary, estimate, "
        "or auto (default): o200k_base if it is installed, else the estimate",
    )
