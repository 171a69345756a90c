"""`turnfold simulate`: replays logs request by request, and compares each preset with the host alone."""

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
from turnfold_server.cli.arguments import add_tokenizer, request_size, token_count, usage_error
from turnfold_server.cli.terminal import console, counted, describe, one_line
from turnfold_server.log_tools.commands.arguments import STDIN, add_log_file, add_room, file_name, load_log
from turnfold_server.log_tools.logs import LogError
from turnfold_server.log_tools.simulation.page import render_page
from turnfold_server.log_tools.simulation.results import LogResult, Setup
from turnfold_server.log_tools.simulation.simulator import Simulator, open_simulator
from turnfold_server.log_tools.simulation.table import tables
from turnfold_server.log_tools.simulation.verdict import report_on

_LINE_LOGS = (".jsonl", ".jsonl.zst")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_file(parser, "files", "+", "a folder of logs, ")
    add_room(parser)
    parser.add_argument(
        "--overhead",
        metavar="N",
        type=token_count,
        default=0,
        help="the system prompt and tools, if the logs lack them",
    )
    parser.add_argument("--preset", action="append", choices=PRESETS, help="can be repeated (default: all)")
    parser.add_argument("--max-request", metavar="N", type=request_size, help="keep requests under this size")
    parser.add_argument(
        "--bypass-summaries", action=argparse.BooleanOptionalAction, help="lose no assistant text or user prose"
    )
    parser.add_argument("--model", metavar="ID", help="sets prices and reasoning rules (default: each log's)")
    add_tokenizer(parser)
    parser.add_argument("--no-provider-counts", action="store_true", help="ignore the token counts in the logs")
    add = parser.add_argument_group(
        "prices", "Those of the cache are multiples of that of an input token."
    ).add_argument
    add("--input-price", metavar="USD", type=_amount, help="for a million input tokens (default: the model's)")
    add("--cache-read-price", metavar="X", type=_amount, help="for a token that is cached (default: the model's)")
    add("--cache-write-price", metavar="X", type=_amount, help="for any other token (default: the model's)")
    add("--cache-minutes", metavar="N", type=_amount, help="how long it lasts when idle (default: as the log shows)")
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
    setup, files = _setup(args), _files(args.files)
    if args.html:
        _check_destination(args.html, files)
    with open_simulator(setup, args.config) as simulator:
        logs, has_failed = _simulate_all(simulator, args, files)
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
    return int(has_failed)


def _setup(args: argparse.Namespace) -> Setup:
    if args.reserve + args.overhead >= args.limit:
        raise usage_error(f"--reserve and --overhead leave nothing of --limit ({args.limit:,})")
    if args.prune_early and args.cache_minutes is None:
        raise usage_error("--prune-early needs --cache-minutes")
    configured = args.config.params
    bypass = configured.get("bypass_summaries") if args.bypass_summaries is None else args.bypass_summaries
    return Setup(
        context_limit=args.limit,
        presets=tuple(dict.fromkeys(args.preset or PRESETS)),
        reserve_tokens=args.reserve,
        overhead_tokens=args.overhead,
        bypass_summaries=bool(bypass),
        tokenizer=args.tokenizer,
        log_text=not args.no_log_text,
        provider_counts=not args.no_provider_counts,
        max_request_tokens=args.max_request or configured.get("max_request_tokens"),
        input_price=args.input_price,
        cache_read_price=args.cache_read_price,
        cache_write_price=args.cache_write_price,
        cache_minutes=args.cache_minutes,
        prunes_early=args.prune_early,
    )


def _files(named: list[str]) -> list[str]:
    """Each file once. A folder stands for the logs in it, at any depth."""
    files = []
    for name in named:
        if name == STDIN or not Path(name).is_dir():
            files.append(name)
            continue
        found = [
            path for path in Path(name).rglob("*") if path.name.endswith((*_LINE_LOGS, ".json")) and path.is_file()
        ]
        if not found:
            raise usage_error(f"there is no .jsonl or .json file in {name}")
        files += map(str, sorted(found))
    return list(dict.fromkeys(files))


def _check_destination(page: Path, files: list[str]) -> None:
    """Checked before the simulation, which may take minutes."""
    if page.is_dir() or not page.parent.is_dir():
        raise usage_error(f"--html: expected a file in a folder that exists, not {page}")
    if page.exists() and any(log.exists() and log.samefile(page) for log in map(Path, files)):
        raise usage_error(f"--html: {page} is one of the logs")


def _simulate_all(simulator: Simulator, args: argparse.Namespace, files: list[str]) -> tuple[list[LogResult], bool]:
    """The results, and whether any log failed. Hosts keep other files among their logs, and those are only counted."""
    logs, others = [], 0
    for number, file in enumerate(files, 1):
        name = one_line(file_name(file))
        try:
            logs.append(_simulate(simulator, args, file, name, f"{number}/{len(files)} {Path(name).name}"))
        except LogError as error:
            if file in args.files or (error.line and file.endswith(_LINE_LOGS)):
                _tell(f"turnfold: {describe(error)}")
            else:
                others += 1
        except OSError as error:
            _tell(f"turnfold: {describe(error)}")
        except TurnfoldError as error:
            _tell(f"turnfold: {name}: {describe(error)}")
        else:
            for warning in logs[-1].warnings:
                _tell(f"turnfold: {name}: warning: {warning.message}")
    if others:
        _tell(f"Passed over {counted(others, 'file')} with no conversation to replay. Name one to see why.")
    return logs, len(logs) + others < len(files)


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
