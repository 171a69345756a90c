"""`turnfold run`."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from turnfold_server.cli.arguments import positive_token_count, usage_error
from turnfold_server.gateway.codex import CannotRedirect, Codex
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
    codex = _codex(args.command[1:] if args.command[:1] == ["--"] else args.command)
    if not codex.calls_model:
        return _run_to_end(codex.command)
    require_extra()

    # A line written while Codex draws its screen would garble it, so the lines wait until Codex has exited.
    waiting: list[str] = []
    report = Report(waiting.append if codex.draws_screen and sys.stderr.isatty() else write_line)
    try:
        upstream = _upstream(args, codex)
    except CannotRedirect as problem:  # A shell's alias may bring every run of Codex here, so it still runs.
        report.say(f"This run is not pruned. {problem}")
        status = _run_to_end(codex.command)
    else:
        status = _run_through_gateway(args, codex, upstream, report)
    for line in waiting:
        write_line(line)
    return status


def _upstream(args: argparse.Namespace, codex: Codex) -> str:
    codex.check()
    if args.upstream:  # A bare origin means the same here as to `turnfold gateway`.
        return str(args.upstream if urlsplit(args.upstream).path else f"{args.upstream}/v1")
    try:
        return upstream_url(codex.base_url())
    except argparse.ArgumentTypeError as problem:
        raise CannotRedirect(f"Codex's base URL: {problem}.") from None


def _run_through_gateway(args: argparse.Namespace, codex: Codex, upstream: str, report: Report) -> int:
    with ThreadPoolExecutor(1) as thread:
        catalogue = thread.submit(list if args.limit else codex.catalogue)  # It is ready by the time the gateway is.
        from turnfold_server.gateway.serving import running_gateway

        def limit(model: str | None) -> int:
            return int(args.limit or codex.context_limit(model, catalogue.result()))

        with running_gateway(args, upstream, limit, 0, report) as url:
            status = _run_to_end(codex.command_through(url))
    # Codex's own last words are `codex resume ID`.
    own_words = sys.argv[sys.argv.index("run") : -len(args.command)] if "run" in sys.argv else ["run"]
    for key in report.pruned:
        if key.startswith("codex-") and "/" not in key:
            command = shlex.join(["turnfold", *own_words, "--", *codex.command_to_resume(key.removeprefix("codex-"))])
            report.say(f"Without Turnfold, this session may no longer fit. To resume it, run: {command}")
    report.total()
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
