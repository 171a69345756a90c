"""The session without Turnfold: as its log records it, or else under a host that summarises when it is nearly full."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from turnfold_engine.base.calibration import Scale
from turnfold_engine.base.models import CachePrices
from turnfold_server.log_tools.logs import Log
from turnfold_server.log_tools.logs.log import Compaction
from turnfold_server.log_tools.simulation.billing import Billing
from turnfold_server.log_tools.simulation.provider_counts import LEAST_PLAUSIBLE, ProviderCounts
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.results import Figures, Run, Setup
from turnfold_server.service.accounting import Sawtooth
from turnfold_server.service.activity import BASELINE


class HostRequest(NamedTuple):
    """Sizes are in the provider's count."""

    tokens: int
    cached: int
    is_rewritten: bool  # whether the host compacted since the request before
    summary: int  # what its model wrote for that, if anything
    billing: Billing


def host_requests(
    recording: Recording, log: Log, counts: ProviderCounts, setup: Setup, repeats: Collection[int]
) -> list[HostRequest]:
    """One for each reply. `repeats` has the indexes of those that another log pays for."""
    own, billed = recording.sizes_before(), {each.messages: each for each in log.billed}
    # Some providers never say what was cached.
    is_cache_recorded = setup.cache_minutes is None and any(each.cached for each in log.billed)
    requests, size, before = [], 0, 0
    for index in recording.reply_indexes:
        scale = counts.scale(index) or Scale(setup.overhead_tokens)
        fixed, whole, usage = scale.real(0), scale.real(own[index]), billed.get(index)
        new = max(0, whole - scale.real(own[before])) if before else whole
        tokens = usage.tokens if usage else min(whole, size + new)
        host = Sawtooth.under(int(setup.room * BASELINE.share_of_room), fixed)
        if billed:
            compactions = [each for each in log.compactions if before < each.messages <= index]
        else:
            compactions = [Compaction(index)] if tokens > max(host.top, host.bottom + new) else []
        summaries = [each.summary for each in compactions if before and each.summary is not None]
        if summaries and not usage:
            tokens = min(tokens, host.bottom + new)
        # Not every host records that it compacted.
        is_rewritten = bool(before) and (bool(compactions) or tokens < LEAST_PLAUSIBLE * size)
        repeated = min(fixed, tokens) if is_rewritten else max(0, tokens - new)
        is_expired = _has_expired(log, before, index, setup.cache_minutes)
        cached = 0 if is_expired else usage.cached if usage and is_cache_recorded else repeated
        billing = Billing(scale, bool(counts), is_repeat=index in repeats)
        if is_expired or not is_rewritten:  # A miss that the host's compaction caused is the host's alone.
            billing = billing._replace(repeated=size if is_rewritten else repeated, cached=cached)
        usual = min(BASELINE.summary_tokens if billed else host.summary, max(0, tokens - fixed))
        summary = sum(recording.history.reader.tokenizer.count(text) or usual for text in summaries)
        requests.append(HostRequest(tokens, cached, is_rewritten, summary, billing))
        size, before = tokens, index
    return requests


def _has_expired(log: Log, before: int, index: int, minutes: float | None) -> bool:
    if minutes is None or not before or before not in log.times or index not in log.times:
        return False
    return log.times[index] - log.times[before] > 60 * minutes


def host_run(requests: Sequence[HostRequest], prices: CachePrices, room: int, unpruned: Figures) -> Run:
    """Logs leave out the request for a summary, so it is added: a read of the cached context, and the output."""
    sizes, cost = [request.tokens for request in requests], 0.0
    for read, request in zip([0, *sizes], requests, strict=False):
        if not request.billing.is_repeat:
            cost += prices.cost(request.tokens, request.cached)
            cost += prices.cost(read, read) + BASELINE.output_price * request.summary if request.summary else 0
    rewrites = sum(request.is_rewritten for request in requests)
    figures = Figures(
        requests=len(sizes),
        overflows=sum(size > room for size in sizes),
        peak_tokens=max(sizes),
        priced_tokens=round(cost, 2),
        unpruned_priced_tokens=unpruned.priced_tokens,
        plans=rewrites,
        rewrites=rewrites,
    )
    return Run(figures, sizes)
