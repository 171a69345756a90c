"""Arguments that several commands take."""

import argparse
from collections.abc import Callable
from typing import TypeVar

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.config.amounts import parse_count, parse_request_size, parse_share

_Value = TypeVar("_Value")

# The flag that sets each field, for the service's errors.
FLAGS = {
    "contextLimit": "--limit",
    "format": "--format",
    "initializationOptions.namespace": "--namespace",
    "initializationOptions.stateDir": "--state-dir",
    "initializationOptions.store": "--store",
    "initializationOptions.tokenizer": "--tokenizer",
    "limit": "--limit",
    "maxBytes": "--max-bytes",
    "maxRequestTokens": "--max-request",
    "pins": "--pin",
    "reserveTokens": "--reserve",
    "stages": "--stages",
    "stateDir": "--state-dir",
    "store": "--store",
    "targetRatio": "--target",
    "triggerRatio": "--trigger",
}


class UsageError(TurnfoldError):
    """Arguments that parse but cannot be used. The exit status is 2, as for those that do not parse."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.INVALID_PARAMS, message)


def argument_type(parse: Callable[[str], _Value]) -> Callable[[str], _Value]:
    """argparse would replace the message of a `ValueError` with its own."""

    def parsed(text: str) -> _Value:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parsed


token_count = argument_type(parse_count)
request_size = argument_type(parse_request_size)
share = argument_type(parse_share)


def positive_token_count(text: str) -> int:
    """An argparse type: as `token_count`, but not zero."""
    if count := token_count(text):
        return count
    raise argparse.ArgumentTypeError("expected more than zero")


def usage_error(message: str) -> TurnfoldError:
    return UsageError(message)


def add_state_dir(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--state-dir", metavar="DIR", help="where the store is (default: your data folder)")


def add_store(parser: argparse._ActionsContainer) -> None:
    add_state_dir(parser)
    add_shared_store(parser)


def add_shared_store(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--store", metavar="URL", help="a postgresql:// URL, or sqlite (default: $TURNFOLD_STORE, else sqlite)"
    )
    add_namespace(parser)


def add_namespace(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--namespace", metavar="NAME", help="a tenant or application in that store (default: $TURNFOLD_NAMESPACE)"
    )


def add_tokenizer(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tokenizer",
        metavar="NAME",
        help="o200k_base, cl100k_base, the path of either's vocabulary, estimate, "
        "or auto (default): o200k_base if it is installed, else the estimate",
    )
