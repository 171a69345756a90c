"""The stages that shrink old things in their places, and leave every step in the view."""

import math
import re
from collections import defaultdict

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import DROP
from turnfold_engine.history import outcomes
from turnfold_engine.history.facts import Fact
from turnfold_engine.history.file_reads import Reads
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.stubs import stub_host_text, stub_input_and_result, stub_result
from turnfold_engine.pruning.edits.ties import needs_reasoning
from turnfold_engine.pruning.ladder.stage import StageContext

_CUT_SHORT = re.compile(r"truncated|showing lines|more lines|use offset|capped at|elided")
_EDGE_CHARS = 300
_MOST_COMPARED = 8


def stub_skills(context: StageContext) -> None:
    """Stubs the skills that were loaded for earlier requests, and system messages that a later one replaces."""
    draft, parts = context.draft, context.draft.history.parts
    for fact in draft.answered(min(context.limits.tail, draft.live_request or 0)):
        if fact.kind == "skill":
            stub_result(draft, fact, wording.SKILL_REMARK)
    replaced = sorted(at for at in draft.host_texts if parts[at].kind is Kind.SYSTEM and at not in draft.edits)
    if not replaced:
        return
    staying = {part.text for at, part in enumerate(parts) if part.kind is Kind.SYSTEM and at not in draft.host_texts}
    for at in replaced:
        if parts[at].text in staying:
            draft.put(at, DROP)
        else:
            stub_host_text(draft, at)


def stub_superseded_reads(context: StageContext) -> None:
    """Stubs a read whose every line a later read shows again."""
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


def drop_failed_inputs(context: StageContext) -> None:
    """Removes the arguments of old calls that failed, and keeps the line that says why."""
    for fact in context.draft.answered(context.limits.tail):
        if fact.ending == "failed":
            stub_input_and_result(context.draft, fact)


def drop_reasoning(context: StageContext) -> None:
    """Drops old reasoning, where the provider allows it."""
    draft, parts = context.draft, context.draft.history.parts
    if draft.policy.required:
        return
    # A provider may require the reasoning of the live run's first step, and of the latest step.
    steps = [number for number, _ in draft.steps(len(draft.history.turns))]
    opening = [number for number in steps if number > (draft.live_request or 0)][:1]
    for number, turn in draft.steps(context.limits.tail):
        blocks = draft.shown(turn, Kind.REASONING)
        is_current = draft.live_request is None or number > draft.live_request
        is_tied = needs_reasoning(parts[turn.start : turn.end], is_current=is_current)
        if number not in (*opening, steps[-1]) and draft.protected.isdisjoint(blocks) and not is_tied:
            draft.drop(blocks)
