"""The arguments of `turnfold compact`."""

import argparse
from pathlib import Path

from turnfold_server.cli.arguments import add_namespace, add_state_dir, add_tokenizer, token_count
from turnfold_server.cli.pruning import add_pruning, printable_name
from turnfold_server.log_tools.commands.arguments import add_log_file, add_room


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --limit N [options]"
    parser.epilog = "The view goes to stdout and the report to stderr. Exit status 3: the view does not fit."
    add_log_file(parser)
    _window(parser.add_argument_group("the window"))
    add_pruning(parser.add_argument_group("what is pruned"))
    _output(parser.add_argument_group("output"))


def _window(group: argparse._ArgumentGroup) -> None:
    add_room(group)
    add = group.add_argument
    add(
        "--overhead",
        metavar="N",
        type=token_count,
        help="the size of the system prompt and tools (default: counted in a request body, else 0)",
    )
    add("--calibrate", action="store_true", help="go by the provider's counts that a host's log records")
    add(
        "--model", metavar="ID", type=printable_name, help="sets image prices and reasoning rules (default: the file's)"
    )
    add_tokenizer(group)


def _output(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("-o", "--output", metavar="FILE", type=_output_file, help="write the view here instead of stdout")
    add("--write-log", metavar="NEW", help="write a Claude Code log to resume: a new file, or a folder for one")
    add("--overwrite", action="store_true", help="let --write-log replace a file, though never the input")
    add("--json", action="store_true", help="print the report as JSON on stdout, with the view unless that is written")
    add("-q", "--quiet", action="store_true", help="report only warnings")
    add("--key", metavar="KEY", type=printable_name, help="keep the plan under this key, and replay it on later runs")
    add_state_dir(group)
    add_namespace(group)


def _output_file(text: str) -> Path | None:
    return None if text == "-" else Path(text)
