"""One `kernel/processTurn`: refs for the new messages, and when and how to nudge."""

from collections.abc import Mapping
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, cast

from msgspec.structs import replace

from turnfold_engine.base.hashing import shared_messages
from turnfold_engine.base.kernel_memory import TIER_KEYS, KernelMemory
from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Note
from turnfold_engine.model_text.kernel_texts import STOP_AT, Texts
from turnfold_engine.pruning.edits.consequences import void_bound_reasoning
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import can_add_to, is_reply
from turnfold_engine.pruning.kernel.calls import compress_calls, count_compress_calls
from turnfold_engine.pruning.kernel.ranges import Ranges, listed
from turnfold_engine.pruning.ladder.replay_or_plan import CallState, Served, finish_plan
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.kernel import KernelSettings, Nudge, NudgeReason, OfferedRange, Stamps, Tier, TurnParams

_NUDGE_TOKENS = 300
_MOST_NUDGE_SHARE = 0.02
_NOISE_TOKENS = 500
_MOST_GROWTH_TOKENS = 100_000
_FLOOR_SHARE = 0.45
_HIGHER_TIER_FACTOR = 1.5


class NudgeDecision(NamedTuple):
    reason: NudgeReason
    tier: int | None = None

    @property
    def is_due(self) -> bool:
        return self.reason in ("growth", "pressure", "emergency")


def open_turn(state: CallState, last: Served | None, params: TurnParams, texts: Texts) -> CallState:
    """Gives the new messages refs, counts their `compress` calls, and raises the trigger to just under the room."""
    served, budget = state.served, state.budget
    memory = state.record.kernel.overridden(params.state)
    refs, known = memory.refs.numbered(served.history.digests)
    memory = replace(memory, refs=refs) if refs.runs == memory.refs.runs else memory.keeping(refs)
    fresh = served.history.starts[known]
    if any(compress_calls(served.history, fresh)):
        draft = served.draft(state.options)
        sent = shared_messages(last.history.digests, served.history.digests) if last else 0
        memory = count_compress_calls(draft, memory, fresh, served.history.starts[sent], texts)
        if draft.edits != served.plan.edits:
            void_bound_reasoning(served.plan, draft, served.plan.transcript_path)
            served = _amended(state, served, draft)
    trigger = min(budget.ceiling, budget.fit - min(_NUDGE_TOKENS, int(_MOST_NUDGE_SHARE * budget.fit)))
    record = replace(state.record, kernel=memory)
    options = state.options._replace(cache_expired=False)  # The ladder is only a backstop, so it never plans early.
    budget = budget._replace(trigger=trigger, rewrite_cost=0)
    return state._replace(options=options, record=record, served=served, budget=budget)


def close_turn(
    state: CallState, served: Served, params: TurnParams, texts: Texts, *, is_planned: bool
) -> tuple[KernelMemory, Served, Nudge]:
    """Adds a nudge to the view if one is due."""
    scale = state.budget.scale
    size = scale.real(served.view.tokens)
    usage = size / state.options.window.room
    memory = state.record.kernel
    # The host can shrink the view too. But a small history may be a side request, and a small dip is only noise.
    has_shrunk = usage >= least_usage(params.kernel) and size < memory.highest_stamp - _NOISE_TOKENS
    if is_planned or has_shrunk:
        memory = memory.lowered_to(size)
    draft = served.draft(state.options)
    ranges = Ranges(draft, memory.refs, params.kernel, state.budget)
    by_tier = {tier: list(own) for tier, own in groupby(ranges.offers(), attrgetter("tier"))}
    pending = {tier: round(sum(offer.fold.tokens for offer in own) * scale.slope) for tier, own in by_tier.items()}
    due = decide_nudge(size, usage, pending, memory.stamps, params.kernel, params.context_limit)

    position = _nudge_place(draft)
    nudges = [note for note in draft.notes if note.kind == "nudge"]
    is_retry = bool(nudges) and nudges[-1].at == position  # A retry gets the same view.
    if is_retry and due.reason != "emergency":
        due = NudgeDecision("already-shown", nudges[-1].tier or None)
    offered = listed(by_tier.get(due.tier or 1, []))
    if due.is_due and params.ephemeral:  # `compress` would work on another history.
        due = NudgeDecision("side-request", due.tier)
    elif due.is_due and position is None:
        due = NudgeDecision("calls-pending", due.tier)
    elif due.is_due and position is not None and not is_retry:
        invited = [] if _would_feed_loop(draft, memory, due, nudges) else offered
        tier = invited[0].tier if invited else 0
        names = ["nudge.ranges" if tier == 1 else "nudge.blocks", "nudge.repeat"] if invited else ["nudge.full"]
        names = names[-1:] if any(note.tier == tier for note in nudges) else names  # A repeated nudge is brief.
        choices = [texts(name, usage=f"{usage:.0%}", **ranges.placeholders(invited)) for name in names]
        if text := _first_fitting(choices, served, state.budget.fit, params):
            end = draft.history.turn_ends[draft.history.turn_at(position)]
            draft.replace_notes([], [Note("nudge", end, end, "", text, position, tier=tier)])
            served = _amended(state, served, draft)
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
            OfferedRange(start_ref=start, end_ref=end, tokens=round(fold.tokens * scale.slope))
            for _, start, end, fold in offered
        ],
    )
    return memory, served, nudge


def _would_feed_loop(draft: Draft, memory: KernelMemory, due: NudgeDecision, nudges: list[Note]) -> bool:
    """A model that was told to STOP is not asked to compress right after that, nor on every call."""
    if memory.rejects < STOP_AT:
        return False
    has_just_failed = any(compress_calls(draft.history, draft.history.turns[-1].start))
    return has_just_failed or (due.reason == "emergency" and any(note.tier for note in nudges))


def _first_fitting(choices: list[str], served: Served, fit: int, params: TurnParams) -> str | None:
    """A nudge never makes a view that fits too large, unless the host has turned the backstop off."""
    spare = fit - served.view.tokens
    fallback = choices[0] if spare < 0 or not params.backstop else None
    return next((text for text in choices if served.history.reader.block_tokens(text) <= spare), fallback)


def _amended(state: CallState, served: Served, draft: Draft) -> Served:
    plan = served.plan
    path, trigger = plan.transcript_path or state.options.transcript_path, plan.trigger or state.budget.trigger
    transcribed = len(draft.history.messages) if draft.edits != plan.edits else plan.transcribed
    return finish_plan(plan, draft, transcript_path=path, trigger=trigger, transcribed=transcribed)


def _nudge_place(draft: Draft) -> int | None:
    """The newest result, or the user's text. A message of its own would end the task for many chat templates."""
    last = next((turn for turn in reversed(draft.history.turns) if turn.role != "system"), None)
    if last is None or last.unpaired_ids or is_reply(draft, last):
        return None
    kinds = (Kind.RESULT,) if last.role == "step" else (Kind.PROSE, Kind.CONTEXT)
    places = (at for at in reversed(last.positions) if draft.history.parts[at].kind in kinds and can_add_to(draft, at))
    return next(places, None)


def check_settings(settings: KernelSettings) -> None:
    if settings.emergency_threshold_pct < max(settings.min_context_limit_pct, settings.max_context_limit_pct):
        raise invalid_params("kernel.emergencyThresholdPct", "Expected no less than the two other usage limits")
    if settings.min_summary_chars > settings.max_summary_chars:
        raise invalid_params("kernel.minSummaryChars", "Expected no more than `maxSummaryChars`")


def least_usage(settings: KernelSettings) -> float:
    """The share of the context below which there is never a nudge."""
    return min(settings.min_context_limit_pct, settings.max_context_limit_pct)


def decide_nudge(
    size: int, usage: float, pending: Mapping[int, int], stamps: Stamps, settings: KernelSettings, window: int
) -> NudgeDecision:
    """Sizes are in the provider's tokens. `pending` holds the compressible tokens of each tier that has any."""
    growth = settings.growth_tokens or min(window // 4, _MOST_GROWTH_TOKENS)
    floor = _FLOOR_SHARE * growth if settings.growth_floor is None else settings.growth_floor
    largest_tier = max(pending, key=pending.__getitem__, default=None)

    if usage >= settings.emergency_threshold_pct:
        return NudgeDecision("emergency", largest_tier)
    if usage < least_usage(settings):
        return NudgeDecision("low-usage")
    if largest_tier is None:
        return NudgeDecision("nothing-pending")
    if usage >= settings.max_context_limit_pct:
        # If this tier was nudged recently, no other tier is tried, or there would be a nudge on every call.
        stamp = stamps.last_shown_by_tier.get(TIER_KEYS[largest_tier])
        return NudgeDecision("little-growth" if stamp and size - stamp < floor else "pressure", largest_tier)
    if size - stamps.last_nudge_shown_tokens < floor:
        return NudgeDecision("little-growth")
    due = [tier for tier, tokens in pending.items() if tokens >= growth * (1 if tier == 1 else _HIGHER_TIER_FACTOR)]
    return NudgeDecision("growth", min(due)) if due else NudgeDecision("little-pending")


def status_text(state: CallState, ranges: Ranges, texts: Texts) -> str:
    """What `context_status` tells the model: the facts of a nudge, without the order to compress."""
    tokens, room = state.budget.scale.real(state.served.view.tokens), state.options.window.room
    offers = listed(ranges.offers())
    usage = texts("status", usage=f"{tokens / room:.0%}", tokens=tokens, room=room)
    listing = texts("status.ranges", **ranges.placeholders(offers)) if offers else texts("status.none")
    return f"{usage}\n{listing}"
