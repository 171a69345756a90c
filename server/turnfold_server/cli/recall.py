"""`turnfold recall`."""

import argparse
import sys

from turnfold_server.cli.arguments import add_store, positive_token_count, token_count
from turnfold_server.cli.stored import add_key, opened, session_key, text
from turnfold_server.cli.terminal import one_line
from turnfold_server.service import archive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_key(parser)
    parser.add_argument("handle", metavar="HANDLE", type=text, help="a handle from a view or a search, or a block: b3")
    parser.add_argument("--offset", metavar="N", type=token_count, default=0, help="skip this many characters")
    parser.add_argument("--limit", metavar="N", type=positive_token_count, help="print at most this many characters")
    add_store(parser)


def run(args: argparse.Namespace) -> int:
    """An agent may run this in a sandbox. Codex's forbids the socket that wakes an event loop, so none is started."""
    with opened(args) as store:
        found = archive.recall(store.records, session_key(args), args.handle.strip(), args.offset, args.limit)

    if sys.stdout.isatty():  # a tool's output may hold escape sequences
        for line in found.text.splitlines():
            print("\t".join(map(one_line, line.split("\t"))))
    else:
        sys.stdout.buffer.write(found.text.encode())
    if found.next_offset is not None:
        sys.stdout.flush()
        print(f"turnfold: there is more, from --offset {found.next_offset}", file=sys.stderr)
    return 0
