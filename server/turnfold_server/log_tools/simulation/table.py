"""A report for the terminal."""

from collections.abc import Iterable, Iterator, Mapping

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from turnfold_server.cli.terminal import counted, one_line
from turnfold_server.log_tools.simulation.results import Figures, Report, RunName
from turnfold_server.log_tools.simulation.wording import basis, conditions, missed, rounded, run_label

_HEADINGS = ("Overflows", "Peak", "Cost", "Plans", "Rewrites")
_KEY = (
    "Cost is that of the input, at cache prices, over that of never pruning. Missed is the share not in view of: the "
    "user's prompts, the replies that they answered, the files changed, the code that the agent edited next, and the "
    "names and lines that its next call used."
)


def tables(report: Report) -> Iterator[RenderableType]:
    for log in report.logs:
        yield from _section(log.file, log.source, log.figures)
        yield Text(f"{one_line(basis(log, report.setup))}\n", style="dim")
    if len(report.logs) > 1:
        yield from _section("Total", counted(len(report.logs), "log"), report.total)
    yield Text(f"{', '.join(conditions(report.setup))}. {_KEY}", style="dim")


def _section(title: str, about: str, rows: Mapping[RunName, Figures]) -> Iterator[RenderableType]:
    yield Text(title, style="bold")
    yield Text(f"{about}, {counted(rows['unpruned'].requests, 'request')}", style="dim")
    table, recalls = _table("", _HEADINGS), _table("Missed", rows["unpruned"].recalls)
    for name, row in rows.items():
        table.add_row(
            run_label(name),
            Text(f"{row.overflows:,}", style="red" if row.overflows else "green"),
            rounded(row.peak_tokens),
            Text(f"{row.cost:.3f}", style="bold"),
            f"{row.plans:,}",
            f"{row.rewrites:,}",
        )
        if name != "unpruned":
            recalls.add_row(name, *map(missed, row.recalls.values()))
    yield from (table, Text(), recalls, Text())


def _table(corner: str, headings: Iterable[str]) -> Table:
    first = Column(corner, overflow="fold", min_width=len(run_label("unpruned")))
    columns = (Column(heading, justify="right", overflow="fold") for heading in headings)
    return Table(first, *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
