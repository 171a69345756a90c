"""Says when a plan pays for itself.

The window is a limit, and not a size to aim for. Every request pays to read what is over the target from the cache. A
plan pays once to write the target anew. So the preset `auto` plans when the first has added up to the second. Its
trigger is where that happens after large steps.
"""

from math import sqrt

from turnfold_engine.base.models import cache_prices
from turnfold_engine.history.history import History
from turnfold_engine.metering.budget import PRESETS, Budget, Window

_LEAST_ROOM = 100_000  # In a smaller room, the share of it that `light` keeps is small enough.
_TARGET = 40_000  # over and above the system prompt and the tools
_LARGE_STEP = 4000
_BETWEEN_REQUESTS = 0.6  # Less is lost at a new prompt than in mid-task, so this share of the cost is enough there.
_STEP_MARGIN = 0.1  # A request stays this far below a price step, since its count may be low.


def within_costs(budget: Budget, window: Window, history: History, planned: int) -> Budget:
    """Lowers the sizes to the user's own limit and, under `auto`, to what pays. `planned` is the last plan's size."""
    scale, prices = budget.scale, cache_prices(window.model)
    ceiling = budget.fit if window.max_request is None else scale.count(window.max_request / (1 + budget.margin))
    system, light = sum(history.tokens[at] for at in history.preamble), PRESETS["light"]
    step = scale.count(prices.step / (1 + max(budget.margin, _STEP_MARGIN))) if window.is_auto and prices.step else 0
    # Where the system prompt and the tools all but reach the step, no useful view stays below it.
    ceiling = max(1, min(ceiling, step) if step - system > _TARGET / 2 / scale.slope else ceiling)
    if ceiling >= budget.trigger and not (window.is_auto and window.room > _LEAST_ROOM):
        return budget._replace(ceiling=ceiling)

    nominal = min(budget.nominal, int(max(0, ceiling - system) * light.target_ratio / light.trigger_ratio))
    trigger, cost = min(budget.trigger, ceiling), 0.0
    if window.is_auto and window.room > _LEAST_ROOM:
        nominal = min(nominal, int(_TARGET / scale.slope))
        # The system prompt stays in the cache, so only the rest is written anew.
        cost = max(nominal, planned - system) * (prices.write - prices.read) / prices.read
        way = max(sqrt(2 * _LARGE_STEP * cost), nominal)
        trigger = min(trigger, int(max(system + nominal, planned - way / 3) + way))
    target = min(trigger, system + nominal if window.is_auto else min(budget.target, system + nominal))
    recent = min(budget.recent_tools, nominal * 2 // 3)
    return budget._replace(
        trigger=trigger, target=target, nominal=nominal, recent_tools=recent, ceiling=ceiling, rewrite_cost=cost
    )


def has_paid(budget: Budget, history: History, length: int, planned: int, *, is_new_request: bool) -> bool:
    """Whether the requests since a plan have cost as much over the target as a new plan will.

    The plan was made for `length` messages, and left `planned` tokens. Costs are in tokens read from the cache.
    """
    floor = max(budget.target, planned) - planned + history.totals[max(length, history.first_seen)]
    carried = history.totals[-1] - floor
    if not budget.rewrite_cost or carried < budget.nominal / 2:
        return False
    for turn in reversed(history.turns):
        if (excess := history.totals[history.index_of(turn.start)] - floor) <= 0:
            break
        carried += excess * (turn.role == "step")
    return carried >= budget.rewrite_cost * (_BETWEEN_REQUESTS if is_new_request else 1)
