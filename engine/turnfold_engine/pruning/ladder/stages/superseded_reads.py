"""Stubs a read whose every line a later read shows again."""

import math
import re
from collections import defaultdict

from turnfold_engine.history import outcomes
from turnfold_engine.history.facts import Fact
from turnfold_engine.history.file_reads import Reads
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.stubs import stub_result
from turnfold_engine.pruning.ladder.stage import StageContext

_CUT_SHORT = re.compile(r"truncated|showing lines|more lines|use offset|capped at|elided")
_EDGE_CHARS = 300
_MOST_COMPARED = 8


def stub_superseded_reads(context: StageContext) -> None:
    draft, reads = context.draft, context.draft.reads
    tail = draft.history.turn_start(context.limits.tail)
    later: defaultdict[str, list[Fact]] = defaultdict(list)
    for fact in reversed(list(draft.answered(len(draft.history.turns)))):
        is_whole = fact.tool.result not in draft.edits and not wording.is_stub(fact.output)
        if fact.kind != "read" or not fact.has_worked or not is_whole or outcomes.is_pointer(fact.result):
            continue
        ranges = reads.ranges(fact)
        others = later[ranges[0].path if ranges else fact.target]
        if fact.position < tail and fact.target and any(_covers(each, fact, reads) for each in others[:_MOST_COMPARED]):
            stub_result(draft, fact, wording.SUPERSEDED_REMARK)
        else:
            others.append(fact)


def _covers(later: Fact, earlier: Fact, reads: Reads) -> bool:
    edges = later.output[:_EDGE_CHARS] + later.output[-_EDGE_CHARS:]
    if later.call.input == earlier.call.input and not _CUT_SHORT.search(edges.lower()):
        return True
    asked = reads.ranges(later), reads.ranges(earlier)
    if not all(asked) or (asked[0][0].first or 0) > (asked[1][0].first or math.inf):
        return False  # Most pairs end here, and their lines need not be read.
    match reads.lines(later), reads.lines(earlier):
        case [[now], [*_, last] as before] if now.first and last.first and before[0].first:
            reaches = now.reach_end or last.first + len(last.lines) <= now.first + len(now.lines)
            return now.first <= before[0].first and reaches
    return False
