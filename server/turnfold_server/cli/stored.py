"""What the commands that work on the store share: opening it, naming a conversation, and showing sizes and ages."""

import argparse
from collections.abc import Awaitable, Callable
from contextlib import closing
from datetime import UTC, datetime
from typing import TypeVar

from rich.filesize import decimal
from rich.table import Column, Table

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.assembly import SQLITE, open_store, run_service, with_environment
from turnfold_server.cli.terminal import counted, one_line
from turnfold_server.service import Service
from turnfold_server.stores.store import Store, Stored, look_up

T = TypeVar("T")

_AGES = (("day", 86_400), ("hour", 3_600), ("minute", 60))


def text(argument: str) -> str:
    """An argparse type. Python passes on bytes that are no UTF-8 as surrogates, which nothing can store."""
    return argument.encode(errors="replace").decode()


def add_key(parser: argparse.ArgumentParser, nargs: str | None = None) -> None:
    help_text = "a conversation's sessionKey, or its id, as `turnfold status` lists them"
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


def call(args: argparse.Namespace, work: Callable[[Service], Awaitable[T]]) -> T:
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
    return " ".join(filter(None, [one_line(stored.session_key or ""), stored.problem and "(unreadable)"]))


def age(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return next((f"{counted(int(seconds // size), unit)} ago" for unit, size in _AGES if seconds >= size), "just now")


def listing(several: list[Stored]) -> Table:
    """A long key wraps and is never truncated. The id stays on one line, so that it can be copied."""
    figures = (Column(name, justify="right", no_wrap=True) for name in ("Last used", "Originals", "Size"))
    table = Table(Column("Key", overflow="fold"), Column("Id", no_wrap=True), *figures, box=None, pad_edge=False)
    for each in several:
        table.add_row(title(each), each.id, age(each.last_used), f"{each.archived_items:,}", decimal(each.bytes))
    return table
