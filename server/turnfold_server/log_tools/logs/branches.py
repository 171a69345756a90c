"""Finds the live branch of a log whose records name their parents."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from turnfold_server.log_tools.logs.records import Unreadable


class Link(NamedTuple):
    id: str | None
    parent: str | UnsetType | None  # None for a root; unset for a record that just follows the one before it
    line: int | None


def live_branch(links: Sequence[Link], leaf: int) -> tuple[list[int], list[str]]:
    """The positions from the root down to the leaf, and any warnings."""
    positions = {link.id: position for position, link in enumerate(links)}
    branch: dict[int, None] = {}
    warnings = []
    position = leaf
    while position >= 0:
        link = links[position]
        if position in branch:
            raise Unreadable(link.line, f"the record {link.id!r} is its own ancestor")
        branch[position] = None
        if link.parent is None:
            break
        if link.parent is not UNSET and link.parent in positions:
            position = positions[link.parent]
            continue
        # Hosts lose a record now and then. Stopping here would lose everything before it too.
        while position in branch:
            position -= 1
        if link.parent is not UNSET and position >= 0:
            warnings.append(f"The parent of record {link.id} is missing; the record before it was taken instead.")
    return list(reversed(branch)), warnings
