"""`turnfold stats`."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from operator import attrgetter
from textwrap import fill

from msgspec import Struct
from rich.filesize import decimal

from turnfold_engine.base.models import cache_prices
from turnfold_server.cli.arguments import add_store, argument_type
from turnfold_server.cli.stored import add_json, aligned, opened, short_path
from turnfold_server.cli.terminal import counted, one_line, print_json
from turnfold_server.service.activity import BASELINE, Bill, Label, Tally
from turnfold_server.stores import amounts

_MEASURED_AGAINST = (
    "The saving is an estimate, against the host's own compaction: a summary of up to "
    f"{BASELINE.summary_tokens:,} tokens whenever the context fills {BASELINE.share_of_room:.0%} of the room. "
    "It is not against never pruning, which no host does. Costs are in input tokens, at the model's cache prices, "
    "with the cache always warm. Work that is redone after a summary is not counted. A saving below zero is the price "
    "of keeping more than a summary does. Where a host calls Turnfold only in place of compacting, as Claude Code "
    "does, the requests until the next compaction are forecast."
)
_NEWEST_DAYS, _LARGEST_PROJECTS = 14, 10
_TEXT_WIDTH = 100

Entry = tuple[Label, Tally]
_prices = cache(cache_prices)


class Figures(Struct, rename="camel"):
    name: str | None
    requests: int = 0
    plans: int = 0
    tokens_pruned: int = 0
    cost: int = 0
    baseline_cost: int = 0
    saving: int = 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    since = argument_type(amounts.age)
    parser.add_argument("--since", metavar="AGE", type=since, help="only the days within 30d or 2w, say (default: all)")
    add_store(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    with opened(args) as store:
        activities, (conversations, size) = store.activities(), store.disk_use()
    first_day = "" if args.since is None else (datetime.now() - args.since).date().isoformat()
    entries = [entry for each in activities for entry in each.tallies if entry[0].day >= first_day]
    total = _figures(None, entries)
    days = sorted(_grouped(entries, attrgetter("day")), key=attrgetter("name"), reverse=True)
    hosts, projects = _grouped(entries, attrgetter("host_name")), _grouped(entries, attrgetter("project"))
    if args.json:
        disk = {"location": store.location, "conversations": conversations, "bytes": size}
        baseline = {"measuredAgainst": _MEASURED_AGAINST, "baseline": BASELINE}
        print_json({"total": total, "byDay": days, "byHost": hosts, "byProject": projects, "disk": disk} | baseline)
        return 0
    if entries:
        _show(total, {"Day": (days, _NEWEST_DAYS), "Host": (hosts, None), "Project": (projects, _LARGEST_PROJECTS)})
    else:
        print("No stored conversation has any activity" + ("." if args.since is None else " in that time."))
    print(one_line(f"On disk: {decimal(size)} for {counted(conversations, 'conversation')}, in {store.location}"))
    return 0


def _grouped(entries: Iterable[Entry], name_of: Callable[[Label], str | None]) -> list[Figures]:
    """Those with most pruned come first."""
    groups = defaultdict(list)
    for entry in entries:
        groups[name_of(entry[0])].append(entry)
    return sorted(
        (_figures(*group) for group in groups.items()), key=lambda each: (-each.tokens_pruned, each.name or "")
    )


def _figures(name: str | None, entries: Iterable[Entry]) -> Figures:
    figures = Figures(name)
    for label, tally in entries:
        figures.requests += tally.requests
        figures.plans += tally.plans
        figures.tokens_pruned += tally.pruned_tokens
        figures.cost += _cost(tally.bill, label.model)
        figures.baseline_cost += _cost(tally.baseline, label.model)
    figures.saving = figures.baseline_cost - figures.cost
    return figures


def _cost(bill: Bill, model: str | None) -> int:
    return round(_prices(model).cost(bill.cached + bill.uncached, bill.cached) + BASELINE.output_price * bill.output)


def _show(total: Figures, tables: dict[str, tuple[list[Figures], int | None]]) -> None:
    blank = ("",) * 6
    rows: list[tuple[str, ...]] = []
    for heading, (group, most) in tables.items():
        rows.append((heading, "Requests", "Plans", "Tokens pruned", "Saving", ""))
        rows += (_row(one_line(short_path(each.name or "(not given)")), each) for each in group[:most])
        if most is not None and len(group) > most:
            rows.append((f"and {len(group) - most:,} more, in --json", *blank[1:]))
        rows.append(blank)
    print(*aligned([*rows, _row("Total", total)], left=1), "", fill(_MEASURED_AGAINST, _TEXT_WIDTH), "", sep="\n")


def _row(name: str, figures: Figures) -> tuple[str, ...]:
    share = f"{round(100 * figures.saving / figures.baseline_cost)}%" if figures.baseline_cost else ""
    counts = (figures.requests, figures.plans, figures.tokens_pruned, figures.saving)
    return name, *(f"{count:,}" for count in counts), share
