"""How the table and the page both put a result into words."""

from turnfold_server.cli.terminal import counted
from turnfold_server.log_tools.simulation.results import LogResult, Recall, RunName, Setup


def run_label(name: RunName) -> str:
    return "no pruning" if name == "unpruned" else name


def rounded(tokens: int) -> str:
    """To three digits: 950, 54.3k, 1.2M."""
    near = float(f"{tokens:.3g}")
    return f"{near / 10**6:g}M" if near >= 10**6 else f"{near / 1000:g}k" if near >= 1000 else str(tokens)


def missed(recall: Recall) -> str:
    """The share that was missed. A small share is never rounded down to 0%."""
    if not recall.missed:
        return "0%" if recall.needed else "–"
    return "<0.1%" if recall.share_missed < 0.001 else f"{recall.share_missed:.1%}"


def conditions(setup: Setup) -> list[str]:
    return [
        f"{setup.context_limit:,}-token window",
        *([f"{setup.reserve_tokens:,} reserved"] if setup.reserve_tokens else []),
        *([f"{setup.overhead_tokens:,} of overhead"] if setup.overhead_tokens else []),
        "summaries bypassed" if setup.bypass_summaries else "summaries by rule",
        "estimated counts" if setup.tokenizer == "estimate" else f"{setup.tokenizer} counts",
        *([] if setup.cache_minutes is None else [f"a cache that lasts {setup.cache_minutes:g} min"]),
        *(["early pruning once it has expired"] if setup.prunes_early else []),
    ]


def basis(log: LogResult, setup: Setup) -> str:
    """Which prices and counts a log's figures rest on."""
    is_given = setup.cache_read_price is not None or setup.cache_write_price is not None
    whose = "as given" if is_given else f"for {log.model or 'an unnamed model'}"
    prices = f"Prices {whose}: {log.prices.read:g} a cached token, {log.prices.write:g} any other."
    if not log.counted_requests:
        return prices
    return f"{prices} Sizes go by the provider's counts of {counted(log.counted_requests, 'request')}."
