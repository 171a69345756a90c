"""The arguments that both `gateway` and `run` take."""

import argparse
import sys
from contextlib import suppress
from importlib.util import find_spec
from urllib.parse import urlsplit

from turnfold_server.cli.arguments import add_store, add_tokenizer, token_count
from turnfold_server.cli.pruning import add_pruning

_EXTRA = ("brotli", "httpx", "starlette", "uvicorn")


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--reserve", metavar="N", type=token_count, default=0, help="the least room to leave for a reply (default: 0)")
    add(
        "--deadline",
        metavar="SECONDS",
        type=_duration,
        default=30.0,
        help="how long to wait for a view before sending the last one with the new messages (default: 30)",
    )
    add(
        "--cache-minutes",
        metavar="N",
        type=_duration,
        help="how long the provider's prompt cache lasts when idle; prunes early after a longer pause (default: never)",
    )
    add(
        "--recovery",
        choices=("files", "command", "none"),
        default="files",
        help="how the agent can get back what was pruned: by reading files (default), with a shell command, or not",
    )
    add_store(parser)
    add_tokenizer(parser)
    add_pruning(parser.add_argument_group("what is pruned"))


def require_extra() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise OSError('The gateway needs the extra turnfold[gateway]. In a clone, run: pip install ".[gateway]"')


def upstream_url(text: str) -> str:
    """An argparse type. The message does not quote the text, which may hold a password or a key."""
    with suppress(ValueError):
        url = urlsplit(text)
        is_plain = text.isprintable() and not any(mark in text for mark in "@?# ")
        if is_plain and url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return text.rstrip("/")
    raise argparse.ArgumentTypeError("expected an http or https URL with no password or query")


def write_line(line: str) -> None:
    """A closed stderr must not fail a request."""
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def _duration(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number above 0, not {text!r}")
