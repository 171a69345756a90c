"""`turnfold doctor`."""

import argparse
import platform
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

from rich.filesize import decimal

from turnfold_protocol.base import PROTOCOL_VERSION
from turnfold_protocol.errors import TurnfoldError
from turnfold_server.cli.arguments import add_state_dir, add_tokenizer
from turnfold_server.cli.smoke_test import try_server
from turnfold_server.cli.stored import add_json
from turnfold_server.cli.terminal import counted, describe, one_line, print_json
from turnfold_server.stores.inventory import check_conversation, check_writable, nearest_existing, survey
from turnfold_server.stores.layout import resolve_state_dir
from turnfold_server.tokenizers import open_counter

_LEAST_SQLITE = (3, 34)  # which brought the trigram index
_LOW_SPACE_BYTES = 200 * 10**6


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error"]
    message: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_state_dir(parser)
    add_tokenizer(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    """It changes nothing in the store, and exits with 1 if it finds an error."""
    state_dir = resolve_state_dir(args.state_dir)
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "install": _install,
        "tokenizer": lambda: _tokenizer(args.tokenizer),
        "server": _server,
        "folder": lambda: _folder(state_dir),
        "store": lambda: _store(state_dir),
    }
    report = []
    for name, check in checks.items():
        for level, message in _findings(check):
            report.append({"check": name, "level": level, "message": message})
            if not args.json:
                print(f"{level:9}{name:11}{one_line(message)}", flush=True)
    if args.json:
        print_json({"findings": report})
    return int(any(finding["level"] == "error" for finding in report))


def _findings(check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except (TurnfoldError, OSError) as error:
        yield Finding("error", describe(error))


def _install() -> Iterator[Finding]:
    own = f"Turnfold {version('turnfold')}, protocol {PROTOCOL_VERSION}"
    yield Finding("ok", f"{own}, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}")
    if sqlite3.sqlite_version_info < _LEAST_SQLITE:
        yield Finding("error", "Search needs SQLite 3.34 or later. Install Turnfold under a newer Python.")
    if shutil.which("turnfold") is None:
        remedy = f"Put its folder on PATH, or give the host this command: {sys.executable} -P -m turnfold_server serve"
        yield Finding("warning", f"`turnfold` is not on PATH, where hosts look for it. {remedy}")


def _tokenizer(choice: str) -> Iterator[Finding]:
    name = open_counter(choice).name
    advice = "; `turnfold tokenizer install` gives exact counts" if name == "estimate" and choice == "auto" else ""
    yield Finding("ok", name + advice)


def _server() -> Iterator[Finding]:
    try_server()
    yield Finding("ok", "`turnfold serve` starts, prunes, recalls and searches, in a temporary folder")


def _folder(state_dir: Path) -> Iterator[Finding]:
    check_writable(state_dir)
    free = shutil.disk_usage(nearest_existing(state_dir)).free
    yield Finding("ok", f"{state_dir} {'is writable' if state_dir.exists() else 'can be made'}; {decimal(free)} free")
    if free < _LOW_SPACE_BYTES:
        yield Finding("warning", "The disk is nearly full. Free some space, as `turnfold gc` can.")


def _store(state_dir: Path) -> Iterator[Finding]:
    found, sound = survey(state_dir), 0
    for stored in found:
        try:
            check_conversation(state_dir / stored.id)
            sound += not stored.is_leftover
        except TurnfoldError as error:
            yield Finding("error", f"{stored.session_key or stored.id}: {error.message}")
    # Windows has no such modes: there, a folder takes the access rules of the one that holds it.
    if sys.platform != "win32" and (shared := sum(bool((state_dir / each.id).stat().st_mode & 0o77) for each in found)):
        remedy = f"Run `chmod -R go-rwx` on the folders in {state_dir}."
        yield Finding("warning", f"Other users may be able to read {counted(shared, 'conversation')}. {remedy}")
    yield Finding("ok", f"{counted(sound, 'conversation')} read in full and found sound")
