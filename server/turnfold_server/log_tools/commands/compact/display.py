"""The report of `turnfold compact`, for a person."""

import re
import shlex
from pathlib import Path

from rich import box
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from turnfold_engine.base.parts import Json, strings
from turnfold_server.cli.terminal import console, one_line, with_flags
from turnfold_server.log_tools.commands.compact.report import Report, WrittenLog

_CITED_HANDLE = re.compile(r"(?:recall|id) (h\d+)")
_BAR_WIDTH = 24


def show_report(report: Report, view: list[Json], store: list[str]) -> None:
    """`store` is the flags that lead other commands to the originals."""
    counted = "estimated" if report.tokenizer == "estimate" else f"counted with {report.tokenizer}"
    facts = [report.source, report.format, report.model, f"tokens {counted}"]
    _say(f"{report.file}: {', '.join(filter(None, facts))}", "bold")
    if report.stages:
        console(stderr=True).print(stage_table(report))
    _say(_verdict(report), "green" if report.fits else "bold red")
    if report.session_key:
        _show_originals(report.session_key, report.transcript_path, view, store)
    if report.new_log:
        _show_new_log(report.new_log)


def show_warnings(report: Report) -> None:
    for notice in report.warnings:
        _say(f"warning: {with_flags(notice.message)}", "yellow")


def stage_table(report: Report) -> Table:
    table = Table(box=box.SIMPLE)
    table.add_column("Stage", no_wrap=True)
    table.add_column("Saved", justify="right", no_wrap=True)
    table.add_column("Left", justify="right", no_wrap=True)
    table.add_column("", no_wrap=True, overflow="crop")
    before = left = report.tokens.before

    def bar(tokens: int) -> ProgressBar:
        return ProgressBar(total=before, completed=tokens, width=_BAR_WIDTH)

    table.add_row("history", "", f"{before:,}", bar(before), style="bold")
    for stage in report.stages:
        left -= stage.saved_tokens
        table.add_row(stage.name, f"{stage.saved_tokens:,}", f"{left:,}", bar(left))
    after = report.tokens.after
    if left != after:  # such as the line that cites the transcript, or the saving of an earlier plan
        table.add_row("other", f"{left - after:,}", f"{after:,}", bar(after))
    table.add_row("view", f"{before - after:,}", f"{after:,}", bar(after), style="bold")
    return table


def _verdict(report: Report) -> str:
    tokens, counts = report.tokens, report.message_counts
    overhead = f" with {report.overhead_tokens:,} of overhead" if report.overhead_tokens else ""
    size = f"{tokens.after:,} tokens{overhead}, in a room of {report.room:,}"
    if not report.fits:
        return f"Does not fit: {size}."
    if report.outcome != "unchanged":
        replayed = " The stored plan still holds." if report.outcome == "replayed" else ""
        return f"Fits: {size}. {counts.before:,} messages became {counts.after:,}.{replayed}"
    if tokens.before < tokens.trigger:
        return f"Unchanged: {size}. Pruning starts at {tokens.trigger:,}, or with --force."
    return f"Unchanged: {size}. Too little can be pruned."


def _show_originals(key: str, transcript: str | None, view: list[Json], store: list[str]) -> None:
    cited = (found[1] for text in strings(view) for found in _CITED_HANDLE.finditer(text))
    _say("")
    _say(f"The originals are stored under the key {key}:")
    _say(f"  {shlex.join(['turnfold', 'recall', key, next(cited, 'HANDLE'), *store])}", "cyan")
    _say(f"  {shlex.join(['turnfold', 'search', key, 'WORDS', *store])}", "cyan")
    if transcript:
        _say(f"The whole conversation is in {transcript}")


def _show_new_log(new_log: WrittenLog) -> None:
    is_named_by_id = Path(new_log.path).stem == new_log.session_id
    _say("")
    _say(f"Wrote {new_log.path}. To go on from it, in the project's folder:")
    _say(f"  {shlex.join(['claude', '--resume', new_log.session_id if is_named_by_id else new_log.path])}", "cyan")


def _say(line: str, style: str = "") -> None:
    console(stderr=True).print(Text(one_line(line), style), soft_wrap=True)
