"""`turnfold simulate`: replays logs request by request, and compares the presets."""

import argparse
import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column

from turnfold_engine.metering.budget import PRESETS
from turnfold_protocol.errors import TurnfoldError
from turnfold_server.cli.arguments import add_tokenizer, token_count, usage_error
from turnfold_server.cli.terminal import console, describe, one_line
from turnfold_server.log_tools.commands.arguments import add_log_file, add_room, file_name, load_log
from turnfold_server.log_tools.logs import LogError
from turnfold_server.log_tools.simulation.page import render_page
from turnfold_server.log_tools.simulation.results import LogResult, Setup, report_on
from turnfold_server.log_tools.simulation.simulator import Simulator, open_simulator
from turnfold_server.log_tools.simulation.table import tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_file(parser, "files", "+")
    add_room(parser)
    parser.add_argument(
        "--overhead",
        metavar="N",
        type=token_count,
        default=0,
        help="the system prompt and tools, if the logs lack them",
    )
    parser.add_argument("--preset", action="append", choices=PRESETS, help="can be repeated (default: all)")
    parser.add_argument("--bypass-summaries", action="store_true", help="lose no assistant text or user prose")
    parser.add_argument("--model", metavar="ID", help="sets prices and reasoning rules (default: each log's)")
    add_tokenizer(parser)
    parser.add_argument("--no-provider-counts", action="store_true", help="ignore the token counts in the logs")
    add = parser.add_argument_group("prompt cache", "Prices are multiples of that of an input token.").add_argument
    add("--cache-read-price", metavar="X", type=_amount, help="for a token that is cached (default: the model's)")
    add("--cache-write-price", metavar="X", type=_amount, help="for any other token (default: the model's)")
    add("--cache-minutes", metavar="N", type=_amount, help="how long it lasts when idle (default: for ever)")
    add("--prune-early", action="store_true", help="prune early once it has expired, as `cacheMinutes` does")
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print the results as JSON instead of a table")
    output.add_argument("--html", metavar="FILE", type=Path, help="also write them as one self-contained page")
    output.add_argument("--no-log-text", action="store_true", help="quote no message in the page or the JSON")


def _amount(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number of 0 or more, not {text!r}")


def run(args: argparse.Namespace) -> int:
    """A log that cannot be replayed fails the command, but the others are still reported."""
    setup = _setup(args)
    if args.html:
        _check_destination(args.html, args.files)
    with open_simulator(setup) as simulator:
        logs = _simulate_all(simulator, args)
    if not logs:
        return 1
    report = report_on(simulator.setup, logs)
    try:
        if args.json:
            print(msgspec.json.encode(report).decode())
        else:
            console().print(*tables(report), sep="\n")
    finally:  # a closed pipe is no reason to lose the page
        if args.html:
            args.html.write_text(render_page(report), encoding="utf-8", newline="\n")
            caution = ". It quotes the logs; --no-log-text leaves that out." if setup.log_text else ""
            _tell(f"Wrote {args.html}{caution}")
    return int(len(logs) < len(args.files))


def _setup(args: argparse.Namespace) -> Setup:
    if args.reserve + args.overhead >= args.limit:
        raise usage_error(f"--reserve and --overhead leave nothing of --limit ({args.limit:,})")
    if args.prune_early and args.cache_minutes is None:
        raise usage_error("--prune-early needs --cache-minutes")
    return Setup(
        context_limit=args.limit,
        presets=tuple(dict.fromkeys(args.preset or PRESETS)),
        reserve_tokens=args.reserve,
        overhead_tokens=args.overhead,
        bypass_summaries=args.bypass_summaries,
        tokenizer=args.tokenizer,
        log_text=not args.no_log_text,
        provider_counts=not args.no_provider_counts,
        cache_read_price=args.cache_read_price,
        cache_write_price=args.cache_write_price,
        cache_minutes=args.cache_minutes,
        prunes_early=args.prune_early,
    )


def _check_destination(page: Path, files: list[str]) -> None:
    """Checked before the simulation, which may take minutes."""
    if page.is_dir() or not page.parent.is_dir():
        raise usage_error(f"--html: expected a file in a folder that exists, not {page}")
    if page.exists() and any(log.exists() and log.samefile(page) for log in map(Path, files)):
        raise usage_error(f"--html: {page} is one of the logs")


def _simulate_all(simulator: Simulator, args: argparse.Namespace) -> list[LogResult]:
    logs = []
    for number, file in enumerate(args.files, 1):
        name = one_line(file_name(file))
        try:
            logs.append(_simulate(simulator, args, file, name, f"{number}/{len(args.files)} {Path(name).name}"))
        except (LogError, OSError) as error:
            _tell(f"turnfold: {describe(error)}")
        except TurnfoldError as error:
            _tell(f"turnfold: {name}: {describe(error)}")
        else:
            for warning in logs[-1].warnings:
                _tell(f"turnfold: {name}: warning: {warning.message}")
    return logs


def _simulate(simulator: Simulator, args: argparse.Namespace, file: str, name: str, title: str) -> LogResult:
    log = load_log(file, args.format)
    log = log if args.model is None else replace(log, model=args.model)
    screen = console(stderr=True)
    label = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=40))
    columns = (label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_interactive) as bar:
        task = bar.add_task(title, total=None)
        return simulator.simulate(name, log, lambda done, total: bar.update(task, completed=done, total=total))


def _tell(line: str) -> None:
    console(stderr=True).print(one_line(line), soft_wrap=True)
