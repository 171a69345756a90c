"""`turnfold import`."""

import argparse
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.cli.arguments import add_store
from turnfold_server.cli.stored import opened
from turnfold_server.cli.terminal import counted, describe, one_line
from turnfold_server.stores.export_file import read_export
from turnfold_server.stores.store import Contents, Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="what `turnfold export` wrote, or - for stdin")
    parser.add_argument(
        "--replace", action="store_true", help="give a conversation that exists the file's plans; it keeps its handles"
    )
    add_store(parser)


def run(args: argparse.Namespace) -> int:
    """Each conversation is stored whole or not at all, so an import that stopped can be run again."""
    outcomes: Counter[str] = Counter()
    source = nullcontext(sys.stdin.buffer) if args.file == "-" else Path(args.file).open("rb")  # noqa: SIM115
    with source as file, opened(args) as store:
        for entry in read_export(file):
            outcomes[_import(store, entry, args.replace)] += 1
    print(one_line(f"Imported {counted(outcomes['imported'], 'conversation')} into {store.location}."))
    if outcomes["present"]:
        print(f"Skipped {counted(outcomes['present'], 'conversation')} that the store has already. See --replace.")
    return int(bool(outcomes["failed"]))


def _import(store: Store, entry: Contents | TurnfoldError, replace: bool) -> str:
    if isinstance(entry, TurnfoldError):
        print(f"turnfold: {describe(entry)}", file=sys.stderr)
        return "failed"
    try:
        return "imported" if store.write(entry, replace=replace) else "present"
    except TurnfoldError as error:
        store.find(entry.session_key)  # If the whole store has failed, this raises too, and the import stops.
        print(f"turnfold: left out {one_line(entry.session_key)}: {describe(error)}", file=sys.stderr)
        return "failed"
