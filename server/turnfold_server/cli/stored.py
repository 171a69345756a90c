"""What the commands that work on the store share: opening it, naming a conversation, and showing sizes and ages."""

import argparse
import shutil
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rich.filesize import decimal

from turnfold_engine.base.credentials import mask
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.assembly import SQLITE, open_store, run_service, with_environment
from turnfold_server.cli.terminal import counted, one_line
from turnfold_server.stores.naming import look_up
from turnfold_server.stores.store import Store, Stored

if TYPE_CHECKING:
    from turnfold_server.service import Service

T = TypeVar("T")

_WIDEST_COLUMN = 60
_AGES = (("day", 86_400), ("hour", 3_600), ("minute", 60))


def text(argument: str) -> str:
    """An argparse type. Python passes on bytes that are no UTF-8 as surrogates, which nothing can store."""
    return argument.encode(errors="replace").decode()


def add_key(parser: argparse.ArgumentParser, nargs: str | None = None) -> None:
    help_text = "a conversation's sessionKey or id, the host's session id, or the start of any of them"
    parser.add_argument("key", metavar="KEY", nargs=nargs, type=text, help=help_text)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for a program")


def store_options(args: argparse.Namespace) -> InitializationOptions:
    """`--state-dir` overrides `TURNFOLD_STORE`, so that `gc` on a folder can never delete from a database."""
    store = SQLITE if args.store is None and args.state_dir else args.store
    options = InitializationOptions(
        state_dir=args.state_dir, store=store, namespace=args.namespace, tokenizer="estimate"
    )
    return with_environment(options)


def opened(args: argparse.Namespace) -> closing[Store]:
    return closing(open_store(store_options(args)))


def call(args: argparse.Namespace, work: Callable[["Service"], Awaitable[T]]) -> T:
    """For example `call(args, lambda service: service.explain(params))`."""
    return run_service(work, store_options(args))


def session_key(args: argparse.Namespace) -> str:
    with opened(args) as store:
        stored = look_up(store, args.key)
    if stored.session_key is None:
        raise TurnfoldError(ErrorCode.STORE_FAILED, stored.problem or "That conversation has files but no archive.")
    return stored.session_key


def title(stored: Stored) -> str:
    if stored.is_leftover:
        return "(files only)"
    return " ".join(filter(None, [one_line(mask(stored.session_key or "")), stored.problem and "(unreadable)"]))


def age(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return next((f"{counted(int(seconds // size), unit)} ago" for unit, size in _AGES if seconds >= size), "just now")


def short_path(path: str) -> str:
    home = str(Path.home())
    return f"~{path[len(home) :]}" if Path(path).is_relative_to(home) and home != "/" else path


def aligned(rows: Sequence[Sequence[str]], *, left: int) -> list[str]:
    """A line for each row. Columns after the first `left` are aligned to the right. No cell is ever truncated."""
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if at < left else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def listing(several: list[Stored]) -> str:
    """For a program, each conversation is one line. In a terminal, its project and first prompt go on a second."""
    rows = [
        (title(each), each.id, age(each.last_used), f"{each.archived_items:,}", decimal(each.bytes)) for each in several
    ]
    heading, *lines = aligned([("Key", "Id", "Last used", "Originals", "Size"), *rows], left=2)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    for at, each in enumerate(several):
        if about := one_line(": ".join(filter(None, [each.project and short_path(each.project), each.first_prompt]))):
            cut = about if width is None or len(about) <= width - 2 else f"{about[: width - 3]}…"
            lines[at] += f"  {cut}" if width is None else f"\n  {cut}"
    return "\n".join([heading if width else f"{heading}  Project: first prompt", *lines])
