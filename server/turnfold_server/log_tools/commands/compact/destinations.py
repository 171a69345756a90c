"""Where `turnfold compact` may write. The input is never among those places, under any name."""

import argparse
import os
import sys
from pathlib import Path
from typing import NamedTuple
from uuid import UUID, uuid4

from turnfold_server.cli.arguments import usage_error
from turnfold_server.log_tools.commands.arguments import STDIN, file_name
from turnfold_server.log_tools.logs import Log
from turnfold_server.log_tools.logs.readers import claude_code


class NewLog(NamedTuple):
    path: Path
    session: UUID


def new_log_target(args: argparse.Namespace, log: Log) -> NewLog | None:
    if args.write_log is None:
        return None
    if log.source != claude_code.SOURCE:
        raise usage_error(f"--write-log takes a Claude Code log, not this {log.source}: {file_name(args.file)}")
    path, session = Path(args.write_log), uuid4()
    if args.write_log in ("", "-"):
        raise usage_error("--write-log takes the name of a new file, or of a folder")
    if path.is_dir() or args.write_log.endswith(("/", os.sep)):
        path /= f"{session}.jsonl"
    _check("--write-log", path, args.file)
    if os.path.lexists(path) and not (args.overwrite and path.is_file()):
        other_remedy = ", or add --overwrite" if path.is_file() else ""
        raise usage_error(f"--write-log: {path} exists. Choose another name{other_remedy}")
    try:
        return NewLog(path, UUID(path.stem))  # Claude Code finds a session by its file's name
    except ValueError:
        return NewLog(path, session)


def check_output(args: argparse.Namespace, new_log: NewLog | None) -> None:
    if args.output is None:
        return
    if args.output.is_dir():
        raise usage_error(f"--output: {args.output} is a folder")
    _check("--output", args.output, args.file)
    if new_log and os.path.realpath(args.output) == os.path.realpath(new_log.path):
        raise usage_error("--output and --write-log name the same file")


def _check(flag: str, path: Path, input_file: str) -> None:
    if not path.parent.is_dir():
        raise usage_error(f"{flag}: there is no folder {path.parent}")
    if path.is_file() and os.path.samestat(path.stat(), _input_stat(input_file)):
        raise usage_error(f"{flag}: {path} is the input file, which is never changed. Choose another name")


def _input_stat(file: str) -> os.stat_result:
    return os.fstat(sys.stdin.fileno()) if file == STDIN else Path(file).stat()
