"""Which parts of the model's steps must stay because the host or the model needs them."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from turnfold_engine.base.parts import Part
from turnfold_engine.base.policy import Policy
from turnfold_engine.history.conventions import Conventions, arguments, is_compress
from turnfold_engine.history.history import History
from turnfold_engine.history.outcomes import has_failed, is_failed_compress
from turnfold_engine.history.scans import Finding
from turnfold_engine.history.turns import Tool
from turnfold_engine.pruning.edits.pins import pinned_positions
from turnfold_protocol.settings import Convention, ToolKind

_TASK_ID = re.compile(r"\b[Tt]ask (?:#|(?=\w{1,40}:))(\w+)")
_TASK_NUMBER = re.compile(r"(\d+)")
_CLOSED = ("completed", "deleted", "cancelled", "closed")


class _TodoCall(NamedTuple):
    kind: ToolKind
    tool: Tool
    call: Part
    result: Part


def protected_positions(history: History, policy: Policy) -> set[int]:
    """Pins, protected tools and the todo state."""
    calls = [call for _, call in history.scan(_todo_calls, policy.conventions)]
    todo_state = {at for tool in _todo_state(calls) for at in tool.positions}
    return pinned_positions(history, policy) | todo_state


def recent_images(history: History, policy: Policy) -> set[int]:
    keep = policy.attachments.keep_recent_images if policy.attachments else 0
    images = [at for at, each in history.attachments.items() if each.info.media_type.startswith("image/")]
    return set(images[::-1][:keep])


def latest_failed_compress(history: History) -> set[int]:
    """The model's last `compress` call, if it failed: with it in view, the model knows not to repeat it."""
    calls = history.scan(_compress_calls)
    last = calls[-1][1] if calls else None
    return set(last.positions) if last and last.result and is_failed_compress(history.parts[last.result]) else set()


def _compress_calls(history: History, first: int) -> Iterator[Finding[Tool]]:
    for turn in history.turns[first:]:
        for tool in turn.tools:
            if tool.call is not None and is_compress(history.parts[tool.call]):
                yield turn.start, tool


def _todo_calls(history: History, first: int, overrides: Mapping[str, Convention]) -> Iterator[Finding[_TodoCall]]:
    """The calls that changed the todo state."""
    conventions = Conventions(overrides)
    for turn in history.turns[first:]:
        for tool in turn.tools:
            if tool.call is None or tool.result is None:
                continue
            call, result = history.parts[tool.call], history.parts[tool.result]
            kind = conventions.of(call).kind
            kind = conventions.kind(call) if kind == "script" else kind
            if kind in ("todo", "task-create", "task-update") and not has_failed(result):
                yield turn.start, _TodoCall(kind, tool, call, result)


def _todo_state(calls: list[_TodoCall]) -> list[Tool]:
    """The calls that hold the todo state: the latest list, and each open task's creation and latest update."""
    latest_list: list[Tool] = []
    created: dict[str, Tool] = {}
    updated: dict[str, Tool] = {}
    closed: set[str] = set()
    for kind, tool, call, result in calls:
        if kind == "todo":
            latest_list = [tool]
        elif kind == "task-create":
            number = _TASK_ID.search(result.text) or _TASK_NUMBER.search(result.text)
            task = number[1] if number else str(len(created) + 1)
            created[task] = tool
            closed.discard(task)
        else:
            task = str(arguments(call).get("taskId", arguments(call).get("id")))
            updated[task] = tool
            if status := arguments(call).get("status"):
                closed = closed | {task} if status in _CLOSED else closed - {task}
    return latest_list + [tool for tasks in (created, updated) for task, tool in tasks.items() if task not in closed]
