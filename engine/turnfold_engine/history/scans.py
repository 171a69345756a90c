"""Remembers what was found in a history's turns, so that a longer history has only its new turns searched."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")
Finding: TypeAlias = tuple[int, T]  # a position, and what was found there


class _Scan(NamedTuple):
    arguments: tuple[object, ...]
    end: int  # The findings hold for the turns before this position. Any later ones are out of date.
    findings: list[Finding[Any]]


@dataclass(frozen=True)
class Scans:
    """A cache, which changes no result. It holds the last scan that each function made."""

    _latest: dict[object, _Scan] = field(default_factory=dict, compare=False, repr=False)

    def before(self, position: int) -> "Scans":
        """For a history that has the same turns up to a position."""
        scans = self._latest.copy()  # Another thread may be adding one.
        return Scans(scans | {key: scan._replace(end=position) for key, scan in scans.items() if scan.end > position})

    def extended(
        self, key: object, arguments: tuple[object, ...], end: int, find_from: Callable[[int], Iterable[Finding[T]]]
    ) -> list[Finding[T]]:
        """The findings up to `end`. Those that were made with equal arguments are reused."""
        scan = self._latest.get(key)
        if scan is None or scan.arguments != arguments:
            scan = _Scan(arguments, 0, [])
        findings = scan.findings[: bisect_left(scan.findings, scan.end, key=itemgetter(0))]
        findings += find_from(scan.end)
        self._latest[key] = _Scan(arguments, end, findings)
        return findings
