"""`turnfold compact`."""

import argparse
import shlex
from functools import partial

import msgspec

from turnfold_engine.base.parts import Json
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_protocol.settings import Recovery
from turnfold_server.assembly import SQLITE, run_service
from turnfold_server.cli.terminal import pretty_json, print_json
from turnfold_server.log_tools.commands.arguments import load_log
from turnfold_server.log_tools.commands.compact.destinations import check_output, new_log_target
from turnfold_server.log_tools.commands.compact.display import show_report, show_warnings
from turnfold_server.log_tools.commands.compact.options import add_arguments
from turnfold_server.log_tools.commands.compact.pruning import prune
from turnfold_server.log_tools.commands.compact.report import report_of
from turnfold_server.log_tools.logs import Log
from turnfold_server.log_tools.logs.claude_code_writer import write_log
from turnfold_server.stores.sqlite.disk import write_whole
from turnfold_server.stores.sqlite.layout import resolve_state_dir

__all__ = ["add_arguments", "run"]

DOES_NOT_FIT = 3


def run(args: argparse.Namespace) -> int:
    log = load_log(args.file, args.format)
    new_log = new_log_target(args, log)
    check_output(args, new_log)

    options = InitializationOptions(
        state_dir=args.state_dir,
        namespace=args.namespace,
        tokenizer=args.tokenizer,
        models=args.config.options.get("models", ()),
        recovery=_recovery(args),
    )
    pruned = run_service(partial(prune, args, log), options, "turnfold")
    report, view = report_of(args, log, pruned, new_log), pruned.view
    if new_log:
        write_whole(new_log.path, write_log(log, view, new_log.session))
    if args.output:
        args.output.write_bytes(pretty_json(_in_input_shape(log, view)))
    printed = None if args.output or new_log else _in_input_shape(log, view)

    if args.json:
        print_json(msgspec.structs.replace(report, view=printed))
    else:
        if printed is not None:
            print_json(printed)
        if not args.quiet:
            show_report(report, view, _store_flags(args, args.state_dir))
        show_warnings(report)
    return 0 if report.fits else DOES_NOT_FIT


def _recovery(args: argparse.Namespace) -> Recovery:
    """A session that resumes from a written log has a shell, but no `recall` tool."""
    if args.write_log is None:
        return Recovery()
    store = _store_flags(args, args.state_dir and str(resolve_state_dir(args.state_dir)))
    return Recovery(tool=False, command=shlex.join(["turnfold", "recall", *store]))


def _store_flags(args: argparse.Namespace, state_dir: str | None) -> list[str]:
    """The originals are in SQLite even where other commands are set to look in a database."""
    flags = [f"--namespace={args.namespace}"] if args.namespace else []
    if state_dir:
        return ["--state-dir", state_dir, *flags]
    return flags if args.config.options.get("store", SQLITE) == SQLITE else ["--store", SQLITE, *flags]


def _in_input_shape(log: Log, view: list[Json]) -> Json | list[Json]:
    if log.body is None or log.body_key is None:
        return view
    return log.body if view == log.messages else log.body | {log.body_key: view}
