"""Decides when to nudge the model to compress, and which text to use."""

from collections.abc import Mapping
from typing import NamedTuple

from turnfold_engine.base.kernel_memory import TIER_KEYS
from turnfold_engine.model_text.kernel_texts import Texts, example
from turnfold_engine.pruning.kernel.ranges import Offer, Ranges
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.kernel import KernelSettings, NudgeReason, Stamps

_MOST_GROWTH_TOKENS = 100_000
_FLOOR_SHARE = 0.45
_HIGHER_TIER_FACTOR = 1.5


class NudgeDecision(NamedTuple):
    reason: NudgeReason
    tier: int | None = None

    @property
    def is_due(self) -> bool:
        return self.reason in ("growth", "pressure", "emergency")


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


def nudge_texts(ranges: Ranges, offers: list[Offer], usage: float, texts: Texts) -> list[str]:
    """The texts that the nudge can have, longest first."""
    share = f"{usage:.0%}"
    if not offers:
        return [texts("nudge.full", usage=share)]
    values = {
        "usage": share,
        "refs": ", ".join(offer.refs for offer in offers),
        "ranges": "\n".join(map(ranges.describe, offers)),
        "example": example((offer.start_ref, offer.end_ref) for offer in offers),
    }
    return [texts("nudge.ranges" if offers[0].tier == 1 else "nudge.blocks", **values), texts("nudge.repeat", **values)]
