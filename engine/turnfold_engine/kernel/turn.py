"""One `kernel/processTurn`: what the kernel does before the ladder's backstop, and after it."""

from typing import NamedTuple, cast

from msgspec.structs import replace

from turnfold_engine.counting.budget import room_of
from turnfold_engine.decision import Decision
from turnfold_engine.editing.binding import void_bound_reasoning
from turnfold_engine.editing.draft import Draft
from turnfold_engine.kernel.calls import compress_calls, take_in
from turnfold_engine.kernel.memory import KernelMemory
from turnfold_engine.kernel.nudging import Verdict, judge, least_usage, wordings
from turnfold_engine.kernel.ranges import Ranges, listed
from turnfold_engine.kernel.texts import STOP_AT, Texts
from turnfold_engine.plans.matching import shared_messages
from turnfold_engine.plans.plan import Note
from turnfold_engine.standing import Served, Standing, draft_of, seal
from turnfold_protocol.kernel import Nudge, OfferedRange, Tier, TurnParams

_NUDGE_TOKENS = 300
_MOST_NUDGE_SHARE = 0.02
_NOISE_TOKENS = 500


class Nudged(NamedTuple):
    standing: Standing
    decision: Decision
    nudge: Nudge


def open_turn(
    standing: Standing, last: Served | None, params: TurnParams, texts: Texts, transcript_path: str
) -> Standing:
    """Numbers the new messages, takes in their `compress` calls, and holds the ladder back until it is needed."""
    served, budget = standing.served, standing.budget
    memory = standing.record.kernel.overridden(params.state)
    refs, known = memory.refs.numbered(served.history)
    memory = replace(memory, refs=refs) if refs.runs == memory.refs.runs else memory.keeping(refs)
    fresh = served.history.starts[known]
    if any(compress_calls(served.history, fresh)):
        draft = draft_of(served, standing.policy, transcript_path)
        sent = shared_messages(last.history.digests, served.history) if last else 0
        memory = take_in(draft, memory, fresh, served.history.starts[sent], texts)
        if draft.edits != served.plan.edits:
            void_bound_reasoning(served.plan, draft, served.plan.transcript_path)
            served = _sealed(standing, served, draft, transcript_path)
    trigger = budget.fit - min(_NUDGE_TOKENS, int(_MOST_NUDGE_SHARE * budget.fit))
    record = replace(standing.record, kernel=memory)
    return standing._replace(record=record, served=served, budget=budget._replace(trigger=trigger))


def close_turn(
    standing: Standing, decision: Decision, params: TurnParams, texts: Texts, transcript_path: str
) -> Nudged:
    served, scale = decision.served, standing.budget.scale
    size = scale.real(served.view.tokens)
    usage = size / room_of(params)
    memory = standing.record.kernel
    # The host can shrink the view too. But a small history may be a side request, and a small dip is only noise.
    has_shrunk = usage >= least_usage(params.kernel) and size < memory.highest_stamp - _NOISE_TOKENS
    if decision.reason or has_shrunk:
        memory = memory.lowered_to(size)
    draft = draft_of(served, standing.policy, transcript_path)
    ranges = Ranges(draft, memory.refs, params.kernel, standing.budget)
    offers = ranges.offers()
    pending = {tier: round(sum(offer.tokens for offer in own) * scale.slope) for tier, own in offers.items()}
    verdict = judge(size, usage, pending, memory.stamps, params.kernel, params.context_limit)

    position = _place(draft)
    nudges = [note for note in draft.notes if note.kind == "nudge"]
    is_retry = bool(nudges) and nudges[-1].end == position  # which gets the same view
    if is_retry and verdict.reason != "emergency":
        verdict = Verdict("already-shown", nudges[-1].tier or None)
    offered = listed(offers.get(verdict.tier or 1, []))
    if verdict.is_due and params.ephemeral:  # `compress` would work on another history
        verdict = Verdict("side-request", verdict.tier)
    elif verdict.is_due and position is None:
        verdict = Verdict("calls-pending", verdict.tier)
    elif verdict.is_due and position is not None and not is_retry:
        invited = [] if _would_feed_loop(draft, memory, verdict, nudges) else offered
        tier = invited[0].tier if invited else 0
        choices = wordings(ranges, invited, usage, texts)
        choices = choices[-1:] if any(note.tier == tier for note in nudges) else choices
        if text := _first_fitting(choices, served, standing.budget.fit, params):
            draft.replace_notes([], [Note("nudge", position, position, "", text, tier=tier)])
            served = _sealed(standing, served, draft, transcript_path)
            memory = memory.stamped(verdict.tier, scale.real(served.view.tokens))
        else:
            verdict = Verdict("no-room", verdict.tier)

    nudge = Nudge(
        should_inject=verdict.is_due,
        tier=cast(Tier | None, verdict.tier),
        emergency=usage >= params.kernel.emergency_threshold_pct,
        usage=usage,
        reason=verdict.reason,
        ranges=[
            OfferedRange(start_ref=offer.start_ref, end_ref=offer.end_ref, tokens=round(offer.tokens * scale.slope))
            for offer in offered
        ],
    )
    return Nudged(with_memory(standing, memory), decision._replace(served=served), nudge)


def with_memory(standing: Standing, memory: KernelMemory) -> Standing:
    return standing._replace(record=replace(standing.record, kernel=memory))


def _would_feed_loop(draft: Draft, memory: KernelMemory, verdict: Verdict, nudges: list[Note]) -> bool:
    """A model that was told to STOP is asked again neither in the same breath nor on every call."""
    if memory.rejects < STOP_AT:
        return False
    has_just_failed = any(compress_calls(draft.history, draft.history.turns[-1].start))
    return has_just_failed or (verdict.reason == "emergency" and any(note.tier for note in nudges))


def _first_fitting(choices: list[str], served: Served, fit: int, params: TurnParams) -> str | None:
    """A nudge never tips a view that fits over the edge, unless the host has taken fitting upon itself."""
    spare = fit - served.view.tokens
    fallback = choices[0] if spare < 0 or not params.backstop else None
    return next((text for text in choices if served.history.reader.weigh(text) <= spare), fallback)


def _sealed(standing: Standing, served: Served, draft: Draft, transcript_path: str) -> Served:
    plan = served.plan
    path, trigger = plan.transcript_path or transcript_path, plan.trigger or standing.budget.trigger
    transcribed = len(draft.history.messages) if draft.edits != plan.edits else plan.transcribed
    return seal(plan, draft, transcript_path=path, trigger=trigger, transcribed=transcribed)


def _place(draft: Draft) -> int | None:
    """Where a nudge can go: at the end, but never between a call and its result."""
    history, end = draft.history, len(draft.history.turns)
    while end and history.reader.format.system_needs_reply and history.turns[end - 1].role == "system":
        end -= 1
    if not end or (last := history.turns[end - 1]).loose_ends:
        return None
    # Where roles must alternate, the place after a reply belongs to the user's next message.
    is_reply = last.role == "step" and not last.tools
    return None if is_reply and draft.policy.alternate else last.end
