"""The arguments of `turnfold compact`."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import get_args

from turnfold_engine.pruning.ladder.stages import STAGES
from turnfold_protocol.settings import Preset
from turnfold_server.cli.arguments import add_state_dir, add_tokenizer, positive_token_count, token_count
from turnfold_server.log_tools.commands.arguments import add_log_file, add_room


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --limit N [options]"
    parser.epilog = "The view goes to stdout and the report to stderr. Exit status 3: the view does not fit."
    add_log_file(parser)
    _window(parser.add_argument_group("the window"))
    _pruning(parser.add_argument_group("what is pruned"))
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
    add("--calibrate", action="store_true", help="go by the provider's counts that a Claude Code log records")
    add("--model", metavar="ID", type=_name, help="sets image prices and reasoning rules (default: the file's)")
    add_tokenizer(group)


def _pruning(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--preset", choices=get_args(Preset), default="light", help="how early and how deeply (default: light)")
    add("--trigger", metavar="RATIO", type=_ratio, help="prune from this share of the room, such as 0.85 or 85%%")
    add("--target", metavar="RATIO", type=_ratio, help="prune down to this share of the room")
    add("--force", action="store_true", help="prune to the target even below the trigger")
    add("--recent-tools", metavar="N", type=token_count, help="tokens of the newest tool results to prune last")
    add("--keep-images", metavar="N", type=token_count, default=2, help="newest images to leave in place (default: 2)")
    add("--max-bytes", metavar="N", type=positive_token_count, help="a second limit, on the messages' JSON")
    add(
        "--pin",
        metavar="WHAT",
        type=_pin,
        action="append",
        help="keep a message (its index, from 0), a call (its id) or all calls of a tool (its name); repeatable",
    )
    add("--bypass-summaries", action="store_true", help="never summarise or shorten what the user or the model wrote")
    add("--stages", metavar="A,B", type=_names, help=f"the stages to run, in order (default: {', '.join(STAGES)})")


def _output(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("-o", "--output", metavar="FILE", type=_output_file, help="write the view here instead of stdout")
    add("--write-log", metavar="NEW", help="write a Claude Code log to resume: a new file, or a folder for one")
    add("--overwrite", action="store_true", help="let --write-log replace a file, though never the input")
    add("--json", action="store_true", help="print the report as JSON on stdout, with the view unless that is written")
    add("-q", "--quiet", action="store_true", help="report only warnings")
    add("--key", metavar="KEY", type=_name, help="keep the plan under this key, and replay it on later runs")
    add_state_dir(group)


def _ratio(text: str) -> float:
    with suppress(ValueError):
        ratio = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 < ratio <= 1:
            return ratio
    raise argparse.ArgumentTypeError(f"expected a share above 0 and up to 1, such as 0.35 or 35%, not {text!r}")


def _name(text: str) -> str:
    if not text or not text.isprintable():
        raise argparse.ArgumentTypeError(f"expected a name, not {text!r}")
    return text


def _pin(text: str) -> int | str:
    return token_count(text) if text.isascii() and text.isdigit() else _name(text)


def _names(text: str) -> tuple[str, ...]:
    return tuple(_name(name.strip()) for name in text.split(","))


def _output_file(text: str) -> Path | None:
    return None if text == "-" else Path(text)
