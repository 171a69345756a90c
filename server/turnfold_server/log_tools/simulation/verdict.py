"""Sets each run beside the host's, and says what to do."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from turnfold_engine.metering.budget import PRESETS
from turnfold_protocol.settings import Preset
from turnfold_server.cli.terminal import counted
from turnfold_server.log_tools.simulation.results import Figures, LogResult, Recommendation, Report, RunName, Setup
from turnfold_server.log_tools.simulation.wording import baseline, change, money

_DEFAULT = next(iter(PRESETS))
_NOISE = 0.02  # of the host's bill: the sizes of views are only estimates
# A deeper preset must lower the bill by this much, and add at most that much to any share that is missed.
_WORTH_CHANGING, _TOLERABLE_MISSES = 0.05, 0.02


def with_bills(runs: Mapping[RunName, Figures], input_price: float | None) -> dict[RunName, Figures]:
    """For one log."""
    return {
        name: replace(
            figures,
            bill=_ratio(figures.priced_tokens, runs["host"].priced_tokens),
            dollars=None if input_price is None else figures.priced_tokens * input_price / 10**6,
        )
        for name, figures in runs.items()
    }


def report_on(setup: Setup, logs: Sequence[LogResult]) -> Report:
    """The totals are sums, so a long log counts for more, and so does a dear model if every price is known."""
    sums = {name: sum((log.runs[name].figures for log in logs), Figures()) for name in logs[0].runs}
    is_priced = all(log.input_price for log in logs)
    costs = {name: (each.dollars or 0) if is_priced else each.priced_tokens for name, each in sums.items()}
    total = {name: replace(each, bill=_ratio(costs[name], costs["host"])) for name, each in sums.items()}
    return Report(setup, total, list(logs), _recommendation(total, logs))


def _ratio(cost: float, hosts: float) -> float:
    return round(cost / hosts, 4) if hosts else 1.0


def best_preset(total: Mapping[RunName, Figures]) -> Preset:
    """Of those that overflow least, the gentlest that saves, or one that is much cheaper and loses little more.

    If none saves, it is the cheapest.
    """
    tried = [preset for preset in PRESETS if preset in total]  # the default comes first
    fitting = [each for each in tried if total[each].overflows == min(total[other].overflows for other in tried)]
    saving = [each for each in fitting if total[each].bill < 1 - _NOISE]
    if not saving:
        return min(fitting, key=lambda each: round(total[each].bill, 2))
    gentlest = total[saving[0]]

    def is_better(figures: Figures) -> bool:
        pairs = zip(figures.recalls.values(), gentlest.recalls.values(), strict=True)
        is_tolerable = all(ours.share_missed <= theirs.share_missed + _TOLERABLE_MISSES for ours, theirs in pairs)
        return is_tolerable and figures.bill <= gentlest.bill - _WORTH_CHANGING

    better = [each for each in saving if is_better(total[each])]
    return min(better, key=lambda each: total[each].bill, default=saving[0])


def _recommendation(total: Mapping[RunName, Figures], logs: Sequence[LogResult]) -> Recommendation:
    preset = best_preset(total)
    ours, host, default = total[preset], total["host"], total.get(_DEFAULT, total[preset])
    compared = f"{change(ours.bill)} than {baseline(logs)}{_sums(ours, host, logs)}"
    notes = ""
    if default is not ours and default.bill > 1 + _NOISE:
        notes += f" The default, {_DEFAULT}, would have cost {change(default.bill)}."
    if ours.bill < 1 - _NOISE:
        if host.overflows and any(log.is_recorded for log in logs):
            notes += f" The host sent {counted(host.overflows, 'request')} over --limit, so it had a larger window."
        text = f"Use Turnfold with the preset {preset}: the input would have cost {compared}."
        return Recommendation(preset, "saves", text + notes)
    notes += " Use Turnfold only if the host's summaries lose things that you need."
    if ours.bill > 1 + _NOISE:
        text = f"Turnfold would cost more: at best, with {preset}, {compared}."
        return Recommendation(preset, "costs-more", text + notes)
    if not any(figures.plans for figures in total.values()):
        return Recommendation(preset, "same", "Turnfold would save nothing here: there is too little to prune.")
    text = f"Turnfold would save nothing: at best, with {preset}, it would cost about the same as the host alone."
    return Recommendation(preset, "same", text + notes)


def _sums(ours: Figures, host: Figures, logs: Sequence[LogResult]) -> str:
    priced = sum(log.input_price is not None for log in logs)
    share = "" if priced == len(logs) else f", for the {counted(priced, 'log')} with a known price"
    return f" ({money(ours.dollars)} against {money(host.dollars)}{share})" if priced else ""
