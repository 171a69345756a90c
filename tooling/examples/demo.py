"""Plays the host for a long, made-up coding session: `python -m examples.demo`.

It spawns the server, asks it for a view before each model request, and recalls something that was pruned.
It needs no network and no key, and leaves nothing behind.
"""

import io
import re
import sys
from collections.abc import Sequence
from itertools import pairwise
from tempfile import TemporaryDirectory
from typing import Any

from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from samples import STANDING_RULE, Entry, Step, requests, story
from turnfold import Client, Session, View

FORMAT = "openai-chat"
WINDOW = 64_000
SEED = 7
STEPS = 240

_CHART_ROWS = 12
_LINES_SHOWN = 8

console = Console(markup=False, emoji=False, highlight=False, width=min(Console().width, 100))


def main() -> int:
    script = story(seed=SEED, steps=STEPS)
    with TemporaryDirectory() as state_dir, Client(state_dir=state_dir, tokenizer="estimate") as client:
        session = client.session("demo", format=FORMAT, context_limit=WINDOW)
        # This is all that a host does: before each request, it swaps its history for the view.
        views = [session.process(history) for history in requests(FORMAT, script)]

        show_growth(views)
        show_last_plan(views)
        checks = {
            f"All {len(views)} requests fit the window": all(view.fits for view in views),
            "Between prunings, requests only grew, which keeps the cache warm": only_grows(views),
            "The rule in the first prompt is still there, word for word": STANDING_RULE in text_of(views[-1].messages),
            "The pruned output came back exactly as it was": show_recall(session, script, views[-1]),
        }
    heading("What held")
    for claim, holds in checks.items():
        console.print(Text.assemble(("  yes  ", "bold green") if holds else ("  NO   ", "bold red"), claim))
    console.print("\nNext, on a log of your own: turnfold compact LOG --limit 64k")
    return 0 if all(checks.values()) else 1


def show_growth(views: Sequence[View]) -> None:
    heading(f"A session of {STEPS} steps, in a window of {WINDOW:,} tokens")
    largest = views[-1].tokens.before
    table = Table("Request", "History", "", "Sent", "", box=box.SIMPLE_HEAD)
    for column in table.columns:
        column.justify = "right" if column.header else "left"
    for row in range(1, _CHART_ROWS + 1):
        number = row * len(views) // _CHART_ROWS
        before, after = views[number - 1].tokens.before, views[number - 1].tokens.after
        table.add_row(str(number), f"{before:,}", bar(before, largest), f"{after:,}", bar(after, largest))
    console.print(table)
    plans = sum(view.outcome == "planned" for view in views)
    sent, whole = sum(view.tokens.after for view in views), sum(view.tokens.before for view in views)
    console.print(f"Turnfold pruned {plans} times, and sent {sent / whole:.0%} of the tokens.")


def only_grows(views: Sequence[View]) -> bool:
    """A provider's cache holds as long as each request starts with the one before."""
    return all(
        later.outcome == "planned" or later.messages[: len(earlier.messages)] == earlier.messages
        for earlier, later in pairwise(views)
    )


def bar(tokens: int, largest: int) -> ProgressBar:
    colour = "green" if tokens <= WINDOW else "red"
    return ProgressBar(largest, tokens, width=22, complete_style=colour, finished_style=colour)


def show_last_plan(views: Sequence[View]) -> None:
    number, plan = [(number, view.plan) for number, view in enumerate(views, 1) if view.plan][-1]
    heading(f"The last plan, at request {number}")
    table = Table("Stage", "Tokens", box=box.SIMPLE_HEAD)
    table.columns[1].justify = "right"
    for stage in sorted(plan.stages, key=lambda stage: -stage.saved_tokens):
        table.add_row(stage.name, f"{-stage.saved_tokens:+,}")
    console.print(table)


def show_recall(session: Session, script: Sequence[Entry], view: View) -> bool:
    """Looks for the session's first failure, as the model could with its `search_context` and `recall` tools."""
    calls = (call for entry in script if isinstance(entry, Step) for call in entry.calls)
    failure = next(call.output for call in calls if call.failed)
    shown = text_of(view.messages)
    heading("Nothing is lost")
    if note := re.search(r"<turnfold-history>.*?</turnfold-history>", shown, re.DOTALL):
        console.print(excerpt(note[0], "What the model now reads in place of older steps"))

    test_name = re.findall(r"test_\w+", failure)[0]
    for hit in session.search(f"{test_name} Traceback").hits:
        if (recalled := session.recall(hit.handle).text) == failure:
            console.print(f"\nThe first failure left the view long ago. A search for {test_name} finds it:")
            console.print(excerpt(recalled, f"recall {hit.handle}"))
            return failure not in shown
    return False


def excerpt(text: str, title: str) -> Panel:
    lines = text.splitlines()
    body = Text("\n".join(lines[:_LINES_SHOWN]), no_wrap=True, overflow="ellipsis")
    if len(lines) > _LINES_SHOWN:
        body.append(f"\n… {len(lines) - _LINES_SHOWN} more lines", "dim")
    return Panel(body, title=Text(title), title_align="left", border_style="cyan")


def heading(title: str) -> None:
    console.print()
    console.rule(Text(title, "bold"), align="left", style="dim")


def text_of(messages: Sequence[Any]) -> str:
    return "\n".join(message["content"] for message in messages if isinstance(message.get("content"), str))


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the conversation has emoji, and not every terminal does
    raise SystemExit(main())
