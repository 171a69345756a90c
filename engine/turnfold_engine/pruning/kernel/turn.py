"""One `kernel/processTurn`: what the kernel does before the ladder's backstop, and after it."""

from typing import NamedTuple, cast

from msgspec.structs import replace

from turnfold_engine.base.hashing import shared_messages
from turnfold_engine.base.kernel_memory import KernelMemory
from turnfold_engine.base.plan import Note
from turnfold_engine.metering.budget import room_of
from turnfold_engine.model_text.kernel_texts import STOP_AT, Texts
from turnfold_engine.pruning.edits.bound_reasoning import void_bound_reasoning
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.kernel.calls import compress_calls, count_compress_calls
from turnfold_engine.pruning.kernel.nudging import NudgeDecision, decide_nudge, least_usage, nudge_texts
from turnfold_engine.pruning.kernel.ranges import Ranges, listed
from turnfold_engine.pruning.ladder.replay_or_plan import CallState, Decision, Served, draft_of, finish_plan
from turnfold_protocol.kernel import Nudge, OfferedRange, Tier, TurnParams

_NUDGE_TOKENS = 300
_MOST_NUDGE_SHARE = 0.02
_NOISE_TOKENS = 500


class Nudged(NamedTuple):
    state: CallState
    decision: Decision
    nudge: Nudge


def open_turn(
    state: CallState, last: Served | None, params: TurnParams, texts: Texts, transcript_path: str
) -> CallState:
    """Numbers the new messages, takes in their `compress` calls, and holds the ladder back until it is needed."""
    served, budget = state.served, state.budget
    memory = state.record.kernel.overridden(params.state)
    refs, known = memory.refs.numbered(served.history.digests)
    memory = replace(memory, refs=refs) if refs.runs == memory.refs.runs else memory.keeping(refs)
    fresh = served.history.starts[known]
    if any(compress_calls(served.history, fresh)):
        draft = draft_of(served, state.policy, transcript_path)
        sent = shared_messages(last.history.digests, served.history.digests) if last else 0
        memory = count_compress_calls(draft, memory, fresh, served.history.starts[sent], texts)
        if draft.edits != served.plan.edits:
            void_bound_reasoning(served.plan, draft, served.plan.transcript_path)
            served = _sealed(state, served, draft, transcript_path)
    trigger = budget.fit - min(_NUDGE_TOKENS, int(_MOST_NUDGE_SHARE * budget.fit))
    record = replace(state.record, kernel=memory)
    return state._replace(record=record, served=served, budget=budget._replace(trigger=trigger))


def close_turn(state: CallState, decision: Decision, params: TurnParams, texts: Texts, transcript_path: str) -> Nudged:
    served, scale = decision.served, state.budget.scale
    size = scale.real(served.view.tokens)
    usage = size / room_of(params)
    memory = state.record.kernel
    # The host can shrink the view too. But a small history may be a side request, and a small dip is only noise.
    has_shrunk = usage >= least_usage(params.kernel) and size < memory.highest_stamp - _NOISE_TOKENS
    if decision.reason or has_shrunk:
        memory = memory.lowered_to(size)
    draft = draft_of(served, state.policy, transcript_path)
    ranges = Ranges(draft, memory.refs, params.kernel, state.budget)
    offers = ranges.offers()
    pending = {tier: round(sum(offer.tokens for offer in own) * scale.slope) for tier, own in offers.items()}
    due = decide_nudge(size, usage, pending, memory.stamps, params.kernel, params.context_limit)

    position = _place(draft)
    nudges = [note for note in draft.notes if note.kind == "nudge"]
    is_retry = bool(nudges) and nudges[-1].end == position  # which gets the same view
    if is_retry and due.reason != "emergency":
        due = NudgeDecision("already-shown", nudges[-1].tier or None)
    offered = listed(offers.get(due.tier or 1, []))
    if due.is_due and params.ephemeral:  # `compress` would work on another history
        due = NudgeDecision("side-request", due.tier)
    elif due.is_due and position is None:
        due = NudgeDecision("calls-pending", due.tier)
    elif due.is_due and position is not None and not is_retry:
        invited = [] if _would_feed_loop(draft, memory, due, nudges) else offered
        tier = invited[0].tier if invited else 0
        choices = nudge_texts(ranges, invited, usage, texts)
        choices = choices[-1:] if any(note.tier == tier for note in nudges) else choices
        if text := _first_fitting(choices, served, state.budget.fit, params):
            draft.replace_notes([], [Note("nudge", position, position, "", text, tier=tier)])
            served = _sealed(state, served, draft, transcript_path)
            memory = memory.stamped(due.tier, scale.real(served.view.tokens))
        else:
            due = NudgeDecision("no-room", due.tier)

    nudge = Nudge(
        should_inject=due.is_due,
        tier=cast(Tier | None, due.tier),
        emergency=usage >= params.kernel.emergency_threshold_pct,
        usage=usage,
        reason=due.reason,
        ranges=[
            OfferedRange(start_ref=offer.start_ref, end_ref=offer.end_ref, tokens=round(offer.tokens * scale.slope))
            for offer in offered
        ],
    )
    return Nudged(with_memory(state, memory), decision._replace(served=served), nudge)


def with_memory(state: CallState, memory: KernelMemory) -> CallState:
    return state._replace(record=replace(state.record, kernel=memory))


def _would_feed_loop(draft: Draft, memory: KernelMemory, due: NudgeDecision, nudges: list[Note]) -> bool:
    """A model that was told to STOP is asked again neither in the same breath nor on every call."""
    if memory.rejects < STOP_AT:
        return False
    has_just_failed = any(compress_calls(draft.history, draft.history.turns[-1].start))
    return has_just_failed or (due.reason == "emergency" and any(note.tier for note in nudges))


def _first_fitting(choices: list[str], served: Served, fit: int, params: TurnParams) -> str | None:
    """A nudge never tips a view that fits over the edge, unless the host has taken fitting upon itself."""
    spare = fit - served.view.tokens
    fallback = choices[0] if spare < 0 or not params.backstop else None
    return next((text for text in choices if served.history.reader.block_tokens(text) <= spare), fallback)


def _sealed(state: CallState, served: Served, draft: Draft, transcript_path: str) -> Served:
    plan = served.plan
    path, trigger = plan.transcript_path or transcript_path, plan.trigger or state.budget.trigger
    transcribed = len(draft.history.messages) if draft.edits != plan.edits else plan.transcribed
    return finish_plan(plan, draft, transcript_path=path, trigger=trigger, transcribed=transcribed)


def _place(draft: Draft) -> int | None:
    """Where a nudge can go: at the end, but never between a call and its result."""
    history, end = draft.history, len(draft.history.turns)
    while end and history.reader.format.system_needs_reply and history.turns[end - 1].role == "system":
        end -= 1
    if not end or (last := history.turns[end - 1]).unpaired_ids:
        return None
    # Where roles must alternate, the place after a reply belongs to the user's next message.
    is_reply = last.role == "step" and not last.tools
    return None if is_reply and draft.policy.alternate else last.end
