"""`turnfold doctor`."""

import argparse
import platform
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from functools import partial

from turnfold_protocol.base import PROTOCOL_VERSION
from turnfold_protocol.errors import TurnfoldError
from turnfold_server import __version__
from turnfold_server.cli.arguments import add_store, add_tokenizer
from turnfold_server.cli.config import checked_config
from turnfold_server.cli.smoke_test import try_server
from turnfold_server.cli.stored import add_json, opened
from turnfold_server.cli.terminal import counted, describe, one_line, print_json
from turnfold_server.setup.host import Host
from turnfold_server.setup.hosts import HOSTS, check
from turnfold_server.setup.installation import own_program
from turnfold_server.stores.store import Finding, Store
from turnfold_server.tokenizers import open_counter

_LEAST_SQLITE = (3, 34)  # which brought the trigram index


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_store(parser)
    add_tokenizer(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    """It changes no conversation, and exits with 1 if it finds an error."""
    with opened(args) as store:
        return _examine(store, args)


def _examine(store: Store, args: argparse.Namespace) -> int:
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "install": _install,
        "config": _config,
        "tokenizer": lambda: _tokenizer(args.tokenizer),
        "server": _server,
        **{name: partial(_host, host) for name, host in HOSTS.items()},
        store.kind: store.check_setup,
        "store": lambda: _conversations(store),
    }
    report = []
    for name, examine in checks.items():
        for level, message in _findings(examine):
            report.append({"check": name, "level": level, "message": message})
            if not args.json:
                print(f"{level:9}{name:13}{one_line(message)}", flush=True)
    if args.json:
        print_json({"findings": report})
    return int(any(finding["level"] == "error" for finding in report))


def _findings(examine: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from examine()
    except (TurnfoldError, OSError) as error:
        yield Finding("error", describe(error))


def _install() -> Iterator[Finding]:
    own = f"Turnfold {__version__}, protocol {PROTOCOL_VERSION}"
    yield Finding("ok", f"{own}, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}")
    if sqlite3.sqlite_version_info < _LEAST_SQLITE:
        yield Finding("error", "Search needs SQLite 3.34 or later. Install Turnfold under a newer Python.")
    if shutil.which("turnfold") is None:
        remedy = f"Put its folder on PATH, or give them this command: {' '.join(own_program())} serve"
        yield Finding("warning", f"`turnfold` is not on PATH, where programs look for it. {remedy}")


def _config() -> Iterator[Finding]:
    path = checked_config().path
    yield Finding("ok", str(path) if path.is_file() else f"all at its default, as there is no {path}")


def _host(host: Host) -> Iterator[Finding]:
    return (Finding(level, message) for level, message in check(host))


def _tokenizer(choice: str) -> Iterator[Finding]:
    name = open_counter(choice).name
    advice = "; `turnfold tokenizer install` gives exact counts" if name == "estimate" and choice == "auto" else ""
    yield Finding("ok", name + advice)


def _server() -> Iterator[Finding]:
    try_server()
    yield Finding("ok", "`turnfold serve` starts, prunes, recalls and searches, in a temporary folder")


def _conversations(store: Store) -> Iterator[Finding]:
    sound = 0
    for stored in store.survey():
        try:
            store.check(stored)
            sound += not stored.is_leftover
        except TurnfoldError as error:
            store.find(stored.id)  # If the whole store has failed, this raises too, and ends the check.
            yield Finding("error", f"{stored.session_key or stored.id}: {error.message}")
    yield Finding("ok", f"{counted(sound, 'conversation')} read in full and found sound")
