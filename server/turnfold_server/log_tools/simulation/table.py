"""A report for the terminal."""

from collections.abc import Iterator, Mapping

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from turnfold_server.cli.terminal import counted
from turnfold_server.log_tools.simulation.results import Figures, Report, RunName
from turnfold_server.log_tools.simulation.wording import conditions, missed, rounded, run_label

_HEADINGS = ("Overflows", "Peak", "Cost", "Plans", "Rewrites", "Names\nmissed", "Lines\nmissed", "Prompts\nmissed")
_KEY = (
    "Cost is that of the input, at cache prices, over that of never pruning. Names and lines are those that the "
    "agent's next call used, at the requests whose history is over the window."
)


def tables(report: Report) -> Iterator[RenderableType]:
    for log in report.logs:
        yield from _section(log.file, log.source, log.figures)
    if len(report.logs) > 1:
        yield from _section("Total", counted(len(report.logs), "log"), report.total)
    yield Text(f"{', '.join(conditions(report.setup))}. {_KEY}", style="dim")


def _section(title: str, about: str, rows: Mapping[RunName, Figures]) -> Iterator[RenderableType]:
    yield Text(title, style="bold")
    yield Text(f"{about}, {counted(rows['unpruned'].requests, 'request')}", style="dim")
    columns = (Column(heading, justify="right", overflow="fold") for heading in _HEADINGS)
    table = Table(Column(overflow="fold"), *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for name, row in rows.items():
        table.add_row(
            run_label(name),
            Text(f"{row.overflows:,}", style="red" if row.overflows else "green"),
            rounded(row.peak_tokens),
            Text(f"{row.cost:.3f}", style="bold"),
            f"{row.plans:,}",
            f"{row.rewrites:,}",
            *map(missed, (row.names, row.lines, row.prompts)),
        )
    yield table
    yield Text()
