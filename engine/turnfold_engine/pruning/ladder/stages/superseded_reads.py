"""Stubs a read whose every line a later read shows again."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from turnfold_engine.base.parts import strings
from turnfold_engine.history import outcomes
from turnfold_engine.history.facts import Fact
from turnfold_engine.history.file_reads import FileLines, lines_shown, ranges_asked
from turnfold_engine.history.turns import Tool
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.stubs import stub_result
from turnfold_engine.pruning.ladder.stage import StageContext

_CUT_SHORT = re.compile(r"truncated|showing lines|more lines|use offset|capped at|elided")
_EDGE_CHARS = 300
_MOST_COMPARED = 8


def stub_superseded_reads(context: StageContext) -> None:
    draft = context.draft
    tail = draft.history.turn_start(context.limits.tail)
    later: defaultdict[str, list[Fact]] = defaultdict(list)

    @cache
    def lines(tool: Tool) -> list[FileLines]:
        fact = draft.work.of(tool)
        ranges = ranges_asked(fact, draft.conventions.of(fact.inner_calls[0]))
        return lines_shown(fact, ranges) if ranges else []

    for fact in reversed(list(draft.answered(len(draft.history.turns)))):
        is_whole = fact.tool.result not in draft.edits and not wording.is_stub(fact.output)
        if fact.kind != "read" or not fact.has_worked or not is_whole or outcomes.is_pointer(fact.result):
            continue
        ranges = ranges_asked(fact, draft.conventions.of(fact.inner_calls[0]))
        others = later[ranges[0].path if ranges else fact.target]
        if fact.position < tail and fact.target and any(_covers(each, fact, lines) for each in others[:_MOST_COMPARED]):
            stub_result(draft, fact, wording.SUPERSEDED_REMARK)
        else:
            others.append(fact)


def _covers(later: Fact, earlier: Fact, lines: Callable[[Tool], list[FileLines]]) -> bool:
    edges = (later.output[:_EDGE_CHARS] + later.output[-_EDGE_CHARS:]).lower()
    if strings(later.call.input) == strings(earlier.call.input) and not _CUT_SHORT.search(edges):
        return True
    match lines(later.tool), lines(earlier.tool):
        case [[now], [*_, last] as before] if now.first and last.first and before[0].first:
            reaches = now.reach_end or last.first + len(last.lines) <= now.first + len(now.lines)
            return now.first <= before[0].first and reaches
    return False
