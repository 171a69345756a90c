"""`turnfold export`."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.cli.arguments import add_store, usage_error
from turnfold_server.cli.stored import opened, text, title
from turnfold_server.cli.terminal import counted, describe, one_line
from turnfold_server.stores.export_file import write_export
from turnfold_server.stores.naming import look_up
from turnfold_server.stores.store import Contents, Store, Stored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("keys", metavar="KEY", nargs="*", type=text, help="a key, id or session id (default: all)")
    parser.add_argument("-o", "--output", metavar="FILE", default="-", help="the file to write (default: stdout)")
    add_store(parser)


def run(args: argparse.Namespace) -> int:
    """A damaged conversation is named and left out, and the exit status is then 1."""
    if args.output == "-" and sys.stdout.isatty():
        raise usage_error("Name a file with --output, or pipe the export to another command.")
    damaged: list[Stored] = []
    with opened(args) as store, _output(args.output, damaged) as file:
        chosen = [look_up(store, key, strict=True) for key in args.keys] or store.survey()
        count = write_export(file, _readable(store, chosen, damaged))
    print(one_line(f"Exported {counted(count, 'conversation')} from {store.location}."), file=sys.stderr)
    return int(bool(damaged))


def _readable(store: Store, chosen: list[Stored], damaged: list[Stored]) -> Iterator[Contents]:
    for stored in chosen:
        try:
            contents = store.read(stored)
        except TurnfoldError as error:
            store.find(stored.id)  # If the whole store has failed, this raises too, and the export is given up.
            damaged.append(stored)
            print(f"turnfold: left out {title(stored)} ({stored.id}): {describe(error)}", file=sys.stderr)
            continue
        if contents:
            yield contents


@contextmanager
def _output(name: str, damaged: list[Stored]) -> Iterator[IO[bytes]]:
    """A file is private to the user, and takes the place of an earlier backup only if it is whole."""
    path = Path(name)
    if name == "-":
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as file:
            yield file
    else:
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if damaged and path.exists():  # It may hold the only sound copy of what was left out.
                path = path.with_name(f"{path.name}.partial")
                print(one_line(f"turnfold: {name} is kept as it was, and this export is in {path}."), file=sys.stderr)
            draft.replace(path)
