"""Keys for agents that a tool runs. Each is `parent/own`, which the server deletes with the parent's conversation."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_parent: ContextVar[str | None] = ContextVar("turnfold_parent", default=None)


@contextmanager
def running_tool_of(key: str) -> Iterator[None]:
    token = _parent.set(key)
    try:
        yield
    finally:
        _parent.reset(token)


def subagent_key(own_id: object, chosen: str | None) -> str | None:
    """None outside any agent's tool, and where the user has `chosen` a key that is not simply the parent's again."""
    parent = _parent.get()
    return f"{parent}/{own_id}" if parent is not None and chosen in (None, parent) else None
