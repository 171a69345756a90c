"""`turnfold tokenizer`."""

import argparse
from pathlib import Path

from turnfold_server.cli.terminal import one_line
from turnfold_server.vocabularies import NAMES, install


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    summary = "install a vocabulary, checked against the hash that tiktoken pins"
    action = actions.add_parser("install", help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
    action.add_argument(
        "name", metavar="NAME", nargs="?", choices=NAMES, help=f"{NAMES[0]} (default) or {' or '.join(NAMES[1:])}"
    )
    action.add_argument("--from", dest="source", metavar="FILE", type=Path, help="copy this file; download nothing")


def run(args: argparse.Namespace) -> int:
    path = install(args.name, args.source)
    print(one_line(f"Installed {path.stem} at {path}"))
    return 0
