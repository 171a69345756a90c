"""`turnfold run`."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from turnfold_server.cli.arguments import positive_token_count, usage_error
from turnfold_server.gateway.codex import Codex
from turnfold_server.gateway.commands.arguments import add_shared_arguments, require_extra, upstream_url, write_line
from turnfold_server.gateway.report import Report

_KILLED_BY_SIGNAL = 128  # A shell adds the signal's number to this.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- codex [ARGUMENT ...]"
    parser.epilog = "No configuration is edited. The exit status is Codex's."
    add = parser.add_argument
    add("--upstream", metavar="URL", type=upstream_url, help="the provider's base URL (default: Codex's own)")
    add("--limit", metavar="N", type=positive_token_count, help="the model's window (default: Codex's own)")
    add("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="the command line that starts Codex")
    add_shared_arguments(parser)


def run(args: argparse.Namespace) -> int:
    require_extra()
    from turnfold_server.gateway.serving import running_gateway

    codex = _codex(args.command[1:] if args.command[:1] == ["--"] else args.command)
    try:
        upstream = args.upstream or upstream_url(codex.base_url())
    except argparse.ArgumentTypeError as problem:
        raise usage_error(f"Codex's base URL: {problem}") from None
    if args.upstream and not urlsplit(upstream).path:
        upstream += "/v1"  # So a bare origin means the same here as to `turnfold gateway`.

    # A line written while Codex draws its screen would garble it, so the lines wait until Codex has exited.
    waiting: list[str] = []
    report = Report(waiting.append if codex.draws_screen and sys.stderr.isatty() else write_line)
    with running_gateway(args, upstream, args.limit or codex.context_limit(), 0, report) as url:
        status = _run_to_end(codex.command_through(url))
    report.total()
    for line in waiting:
        write_line(line)
    return status


def _codex(command: list[str]) -> Codex:
    if not command or not Path(command[0]).name.lower().startswith("codex"):
        raise usage_error("Expected `-- codex`. For any other program, start `turnfold gateway` and give it that URL.")
    if (program := shutil.which(command[0])) is None:
        raise usage_error(f"{command[0]}: command not found")
    return Codex([program, *command[1:]])


def _run_to_end(command: list[str]) -> int:
    # A proxy of the user's could not reach the gateway, and would be sent the key in the clear.
    direct = os.environ.get("NO_PROXY") or os.environ.get("no_proxy")
    if direct != "*":  # In a list, curl and Python would not take it as a wildcard.
        direct = ",".join(filter(None, [direct, "127.0.0.1"]))
    # The terminal sends Ctrl-C to Codex too, which may go on running and need the gateway.
    signal.signal(signal.SIGINT, lambda *_: None)
    with subprocess.Popen(command, env=os.environ | {"NO_PROXY": direct, "no_proxy": direct}) as process:
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    return process.returncode if process.returncode >= 0 else _KILLED_BY_SIGNAL - process.returncode
