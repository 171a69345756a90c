"""`turnfold setup`."""

import argparse
import sys
from contextlib import suppress

from turnfold_server.cli.arguments import usage_error
from turnfold_server.cli.terminal import describe, one_line
from turnfold_server.setup.host import Host, SetupError
from turnfold_server.setup.hosts import HOSTS, to_remove, to_write
from turnfold_server.setup.pieces import Piece

_NAMES = {host.program: name for name, host in HOSTS.items()} | {name: name for name in HOSTS}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("hosts", metavar="HOST", nargs="*", type=_host, help=f"{', '.join(HOSTS)} (default: each that is installed)")
    add("-y", "--yes", action="store_true", help="do not ask first")
    add("--remove", action="store_true", help="put back what was there; stored conversations stay")


def _host(text: str) -> Host:
    if text not in _NAMES:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(HOSTS)}, not {text!r}")
    return HOSTS[_NAMES[text]]


def run(args: argparse.Namespace) -> int:
    """A host that cannot be set up makes the exit status 1, and the others are still done."""
    found = [host for host in HOSTS.values() if args.remove or host.is_installed()]
    hosts: list[Host] = list(dict.fromkeys(args.hosts)) or found
    if not hosts:
        raise SetupError(f"Found none of {', '.join(host.title for host in HOSTS.values())}. Install one, or name it.")

    changes: dict[Host, list[Piece]] = {}
    failed = False
    for host in hosts:
        try:
            if pieces := to_remove(host) if args.remove else to_write(host):
                changes[host] = pieces
            elif not args.remove:
                print(f"{host.title}: already set up.")
        except (SetupError, OSError) as error:
            failed = _report(host, error)
    for host, pieces in changes.items():
        for piece in pieces:
            lines = f"{host.title}: {piece.removing() if args.remove else piece.writing()}".split("\n")
            print(*map(one_line, lines), sep="\n    ")
    if not changes:
        if args.remove and not failed:
            print("Nothing is set up.")
        return int(failed)
    if not (args.yes or _agreed()):
        print("Nothing was changed.")
        return 1

    print()
    # Backwards, so that a folder which the first host made is empty when its turn comes.
    for host, pieces in reversed(changes.items()) if args.remove else changes.items():
        try:
            for piece in pieces:
                _apply(piece, remove=args.remove)
            print(f"{host.title}: {'removed.' if args.remove else f'set up. {host.afterwards}'}")
        except OSError as error:
            failed = _report(host, error)
    if not args.remove:
        print("`turnfold doctor` checks the set-up, and `turnfold stats` shows what it has saved.")
    return int(failed)


def _apply(piece: Piece, *, remove: bool) -> None:
    if not remove:
        piece.write()
    elif piece.state() != "absent":  # pi and Oh My Pi may share a folder
        piece.remove()


def _agreed() -> bool:
    if not sys.stdin.isatty():
        raise usage_error("There is no terminal to ask. Add --yes to make these changes.")
    with suppress(EOFError):
        return input("\nMake these changes? [y/N] ").strip().lower() in ("y", "yes")
    return False


def _report(host: Host, error: SetupError | OSError) -> bool:
    print(f"turnfold: {host.title}: {describe(error)}", file=sys.stderr)
    return True
