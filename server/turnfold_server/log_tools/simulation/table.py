"""A report for the terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from turnfold_server.cli.terminal import counted, one_line
from turnfold_server.log_tools.simulation.results import Figures, LogResult, Report, RunName
from turnfold_server.log_tools.simulation.wording import basis, conditions, missed, money, rounded, run_label

_HEADINGS = ("Overflows", "Peak", "Bill", "Dollars", "Plans", "Rewrites")
_MOST_IN_FULL, _MOST_LISTED = 3, 10  # logs
_KEY = (
    "Bill is the cost of the input, at cache prices, where the host alone is 1. Missed is the share not in view of: "
    "the user's prompts, the replies that they answered, the files changed, the code that the agent edited next, "
    "and the names and lines that its next call used."
)


def tables(report: Report) -> Iterator[RenderableType]:
    if len(report.logs) > _MOST_IN_FULL:
        yield from _dearest(report.logs, report.recommendation.preset)
    else:
        for log in report.logs:
            yield from _section(log.file, log.source, log.figures)
            yield Text(f"{one_line(basis(log, report.setup))}\n", style="dim")
    if len(report.logs) > 1:
        yield from _section("Total", counted(len(report.logs), "log"), report.total)
    yield Text(f"{', '.join(conditions(report.setup))}. {_KEY}\n", style="dim")
    yield Text(report.recommendation.text, style="bold")


def _dearest(logs: Sequence[LogResult], preset: RunName) -> Iterator[RenderableType]:
    yield Text(f"The dearest logs, under {preset}", style="bold")
    table = _table("", ("Requests", "Host alone", preset, "Bill"))
    by_cost = sorted(logs, key=lambda log: (log.figures["host"].dollars or 0, log.figures["host"].priced_tokens))
    for log in by_cost[: -_MOST_LISTED - 1 : -1]:
        host, ours = log.figures["host"], log.figures[preset]
        cells = f"{host.requests:,}", money(host.dollars), money(ours.dollars), f"{ours.bill:.3f}"
        table.add_row(PurePath(log.file).name, *cells)
    yield from (table, Text())


def _section(title: str, about: str, rows: Mapping[RunName, Figures]) -> Iterator[RenderableType]:
    yield Text(title, style="bold")
    yield Text(f"{about}, {counted(rows['unpruned'].requests, 'request')}", style="dim")
    table, recalls = _table("", _HEADINGS), _table("Missed", rows["unpruned"].recalls)
    for name, row in rows.items():
        table.add_row(
            run_label(name),
            Text(f"{row.overflows:,}", style="red" if row.overflows else "green"),
            rounded(row.peak_tokens),
            Text(f"{row.bill:.3f}", style="bold"),
            money(row.dollars),
            f"{row.plans:,}",
            f"{row.rewrites:,}",
        )
        if name not in ("host", "unpruned"):
            recalls.add_row(name, *map(missed, row.recalls.values()))
    yield from (table, Text(), recalls, Text())


def _table(corner: str, headings: Iterable[str]) -> Table:
    first = Column(corner, overflow="fold", min_width=len(run_label("unpruned")))
    columns = (Column(heading, justify="right", overflow="fold") for heading in headings)
    return Table(first, *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
