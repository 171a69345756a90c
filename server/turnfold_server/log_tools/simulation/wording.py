"""How the table and the page both put a result into words."""

from collections.abc import Sequence

from turnfold_server.cli.terminal import counted
from turnfold_server.log_tools.simulation.results import LogResult, Recall, RunName, Setup
from turnfold_server.service.activity import BASELINE


def run_label(name: RunName) -> str:
    return {"host": "host alone", "unpruned": "no pruning"}.get(name, name)


def money(dollars: float | None) -> str:
    return "–" if dollars is None else f"${dollars:,.2f}"


def change(bill: float) -> str:
    """A bill beside the host's, in words that cannot be taken for the bill itself."""
    percent = round(100 * abs(bill - 1))
    return f"{percent}% {'less' if bill < 1 else 'more'}" if percent else "no change"


def baseline(logs: Sequence[LogResult]) -> str:
    """What the bills are compared with."""
    modelled = "with the host's own compaction"
    if all(log.is_recorded for log in logs):
        return "as recorded"
    return f"as recorded, or {modelled}" if any(log.is_recorded for log in logs) else modelled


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
        *([f"requests under {setup.max_request_tokens:,}"] if setup.max_request_tokens else []),
        "summaries bypassed" if setup.bypass_summaries else "summaries by rule",
        "estimated counts" if setup.tokenizer == "estimate" else f"{setup.tokenizer} counts",
        *([] if setup.cache_minutes is None else [f"a cache that lasts {setup.cache_minutes:g} min"]),
        *(["early pruning once it has expired"] if setup.prunes_early else []),
    ]


def basis(log: LogResult, setup: Setup) -> str:
    """Which prices and counts a log's figures rest on."""
    is_given = setup.cache_read_price is not None or setup.cache_write_price is not None
    whose = "as given" if is_given else f"for {log.model or 'an unnamed model'}"
    prices, step = log.prices, log.prices.step
    sentences = [f"Prices {whose}: {prices.read:g} a cached token, {prices.write:g} any other."]
    if log.input_price is not None:
        sentences.append(f"1 is ${log.input_price:g} a million tokens.")
    if step and log.runs["unpruned"].figures.peak_tokens > step:
        sentences.append(f"A request of over {step:,} costs {prices.step_factor:g} times as much.")
    if log.is_recorded:
        sentences.append("The host's bill is from the provider's counts in the log.")
    else:
        sentences.append(
            f"The log has no counts, so the host is taken to summarise at {BASELINE.share_of_room:.0%} of the room."
        )
    if log.repeated_requests:
        sentences.append(f"An earlier log is billed for {counted(log.repeated_requests, 'request')} of this one.")
    return " ".join(sentences)
