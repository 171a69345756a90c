"""The `turnfold` command.

Each command is a module with `add_arguments(parser)` and `run(args) -> int`. Only the one that is asked for is
imported, since a host waits for `serve` to start.
"""

import argparse
import io
import keyword
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from turnfold_protocol.errors import InvalidFieldError, TurnfoldError
from turnfold_server import __version__
from turnfold_server.cli.arguments import UsageError

COMMANDS = {
    "setup": "set up your coding agents to use Turnfold, or undo that",
    "config": "show the settings in force, and where each came from",
    "serve": "speak JSON-RPC on stdin and stdout, for a host",
    "call": "answer one request, for a host that keeps no server",
    "gateway": "prune a program's requests on their way to its provider",
    "run": "run Codex through a gateway of its own",
    "compact": "prune a saved conversation to fit a window",
    "simulate": "replay logs, and compare each preset with the host alone",
    "status": "show the stored conversations",
    "stats": "show what was pruned and saved, by day, host and project",
    "recall": "print an original that was pruned",
    "search": "find text among a conversation's originals",
    "explain": "say what each plan did and why, or where an item is now",
    "gc": "delete stored conversations by age or size",
    "export": "write stored conversations to a file, as a backup or for another store",
    "import": "store the conversations of an export",
    "doctor": "check the installation, the settings, each coding agent and the store",
    "tokenizer": "install a vocabulary for exact counts",
}
_PACKAGES = {  # of the commands that are not in this one
    "gateway": "turnfold_server.gateway.commands",
    "run": "turnfold_server.gateway.commands",
    "compact": "turnfold_server.log_tools.commands",
    "simulate": "turnfold_server.log_tools.commands",
}

_HOSTS = {"run": "codex", "gateway": "gateway"}  # whose table of the config file a command reads

_FAILED, _WRONG_ARGUMENTS = 1, 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # conversations are in any script
    # What these libraries say about a damaged attachment may quote it.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module=r"PIL\b|pypdf\b")
    logging.getLogger("psycopg").setLevel(logging.CRITICAL + 1)  # It would log every attempt to reconnect.
    try:
        status = _run(_parser(argv[0] if argv else None).parse_args(argv), argv)
        sys.stdout.flush()
        return status
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        return _PIPE_CLOSED
    except (TurnfoldError, OSError) as error:
        from turnfold_server.cli.terminal import describe

        print(f"turnfold: {describe(error)}", file=sys.stderr)
        return _WRONG_ARGUMENTS if isinstance(error, UsageError) else _FAILED


def _run(args: argparse.Namespace, argv: Sequence[str]) -> int:
    """A command that takes `--state-dir` or `--tokenizer` reads the config file. So `serve` does not."""
    if "state_dir" not in args and "tokenizer" not in args:
        return int(args.run(args))
    from turnfold_server.cli.configured import blamed, configure

    configure(args, args.host if argv[0] == "call" else _HOSTS.get(argv[0]))
    try:
        return int(args.run(args))
    except InvalidFieldError as error:
        raise blamed(error, args.config, argv) from None


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser(prog="turnfold", description="A language server for an AI agent's context.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"turnfold {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        if name == chosen:
            package = _PACKAGES.get(name, __name__)
            module = import_module(f"{package}.{name}_" if keyword.iskeyword(name) else f"{package}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from turnfold_server.cli.terminal import without_passwords

        super().error(without_passwords(message))
