"""Stubs a read that a later read covers."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from turnfold_engine.base.parts import Part, strings
from turnfold_engine.history.conventions import Conventions, arguments
from turnfold_engine.history.outcomes import has_failed
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.stubs import stub_result
from turnfold_engine.pruning.ladder.stage import StageContext

_RANGE_SUFFIX = re.compile(r":(\d{1,9})-(\d{1,9})$")
_CUT_SHORT = re.compile(r"truncated|showing lines|more lines|use offset|capped at")
_NOT_REPEATED = re.compile(r"unchanged since")
_HOST_LINE_CAP = 2000  # hosts truncate a read at this many lines, some without saying so
_EDGE_CHARS = 300


class _Read(NamedTuple):
    source: tuple[str, ...]  # the file, and any argument that may select from it in a way not known here
    first: int
    end: float


def stub_superseded_reads(context: StageContext) -> None:
    draft = context.draft
    tail = draft.history.turn_start(context.limits.tail)
    later: defaultdict[tuple[str, ...], set[_Read]] = defaultdict(set)
    for tool, call, result in reversed(list(draft.answered_tools(len(draft.history.turns)))):
        if draft.conventions.kind(call) != "read" or has_failed(result) or tool.result in draft.edits:
            continue
        if (read := _read(draft.conventions, call, result)) is None:
            continue
        covered = any(each.first <= read.first and read.end <= each.end for each in later[read.source])
        if covered and tool.positions[-1] < tail:
            stub_result(draft, tool, wording.SUPERSEDED_REMARK)
        later[read.source].add(read)


def _read(conventions: Conventions, call: Part, result: Part) -> _Read | None:
    """The lines that a read really showed."""
    target, convention, text = conventions.target(call), conventions.of(call), result.text
    if not target or wording.is_stub(text) or _NOT_REPEATED.search(text[:_EDGE_CHARS].lower()):
        return None
    named = conventions.target_argument(call)
    others = {name: value for name, value in arguments(call).items() if name != named}
    first, limit = others.pop(convention.offset, None) or 1, others.pop(convention.limit, None)
    if suffix := _RANGE_SUFFIX.search(target):
        target, first, limit = target[: suffix.start()], int(suffix[1]), int(suffix[2]) - int(suffix[1]) + 1
    if not isinstance(first, int) or first < 1 or not isinstance(limit, int | None):
        return None
    lines = text.count("\n") + 1
    is_cut = lines >= _HOST_LINE_CAP or _CUT_SHORT.search((text[:_EDGE_CHARS] + text[-_EDGE_CHARS:]).lower())
    return _Read((target, *strings(others)), first, first + min(limit or math.inf, lines if is_cut else math.inf))
