"""Which parts of the model's steps must stay because the host or the model needs them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from turnfold_engine.base.policy import Policy
from turnfold_engine.history.conventions import Conventions, arguments, is_compress
from turnfold_engine.history.facts import Fact, read_fact
from turnfold_engine.history.history import History
from turnfold_engine.history.outcomes import is_failed_compress
from turnfold_engine.history.scans import Finding
from turnfold_engine.history.turns import Tool
from turnfold_engine.pruning.edits.pins import pinned_positions
from turnfold_protocol.settings import Convention

_TASK_ID = re.compile(r"\b[Tt]ask (?:#|(?=\w{1,40}:))(\w+)")
_TASK_NUMBER = re.compile(r"(\d+)")
_CLOSED = ("completed", "deleted", "cancelled", "closed")


class Task(NamedTuple):
    created: Fact | None = None
    updated: Fact | None = None
    status: str = ""  # The last that was given.

    @property
    def is_closed(self) -> bool:
        return self.status in _CLOSED


def protected_positions(history: History, policy: Policy) -> set[int]:
    """Pins, protected tools and the todo state: the latest list, and each open task's creation and latest update."""
    facts = [fact for _, fact in history.scan(_todo_facts, policy.conventions)]
    state = [fact for fact in facts if fact.kind == "todo" and fact.has_worked][-1:]
    open_tasks = (task for task in tasks_of(facts).values() if not task.is_closed)
    state += (fact for task in open_tasks for fact in (task.created, task.updated) if fact)
    return pinned_positions(history, policy) | {at for fact in state for at in fact.tool.positions}


def recent_images(history: History, policy: Policy) -> set[int]:
    keep = policy.attachments.keep_recent_images if policy.attachments else 0
    images = [at for at, each in history.attachments.items() if each.info.media_type.startswith("image/")]
    return set(images[::-1][:keep])


def latest_failed_compress(history: History) -> set[int]:
    """The model's last `compress` call, if it failed: with it in view, the model knows not to repeat it."""
    calls = history.scan(compress_tools)
    last = calls[-1][1] if calls else None
    return set(last.positions) if last and last.result and is_failed_compress(history.parts[last.result]) else set()


def compress_tools(history: History, first: int) -> Iterator[Finding[Tool]]:
    for turn in history.turns[first:]:
        for tool in turn.tools:
            if tool.call is not None and is_compress(history.parts[tool.call]):
                yield turn.start, tool


def _todo_facts(history: History, first: int, overrides: Mapping[str, Convention]) -> Iterator[Finding[Fact]]:
    """Only these calls are read, since every kernel turn needs them and few need the rest."""
    conventions = Conventions(overrides)
    for turn in history.turns[first:]:
        for tool in (tool for tool in turn.tools if tool.call is not None):
            kind = conventions.of(call := history.parts[tool.positions[0]]).kind
            if (conventions.kind(call) if kind == "script" else kind) in ("todo", "task-create", "task-update"):
                yield turn.start, read_fact(history, tool, conventions, {})


def tasks_of(facts: Iterable[Fact]) -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    for fact in facts:
        if fact.kind == "task-create" and fact.has_worked:
            number = _TASK_ID.search(fact.output) or _TASK_NUMBER.search(fact.output)
            tasks[number[1] if number else str(len(tasks) + 1)] = Task(fact)
        elif fact.kind == "task-update" and fact.has_worked:
            given = arguments(fact.call)
            task = tasks.get(name := str(given.get("taskId", given.get("id"))), Task())
            tasks[name] = Task(task.created, fact, str(given.get("status") or task.status))
    return tasks
