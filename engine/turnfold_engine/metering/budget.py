"""Turns the host's window and ratios into sizes in Turnfold's own count.

The window is a limit, and not a size to aim for. Every request pays to read what is over the target from the cache. A
plan pays once to write the target anew. So the preset `auto` plans when the first has added up to the second. Its
trigger is where that happens after large steps.
"""

import re
from math import sqrt
from typing import NamedTuple

from msgspec import Struct

from turnfold_engine.base.calibration import Calibration, Scale
from turnfold_engine.base.data import load
from turnfold_engine.base.models import cache_prices
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.history.history import History
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.settings import Preset

_MOST_RECENT_SHARE = 0.2  # In a small window, a preset's tool budget shrinks to this share of the room.

# A view stays below the room by a margin, since the model may count more tokens than Turnfold does.
ESTIMATE_MARGIN = 0.10
_CALIBRATED_MARGIN = 0.03  # Once calibrated, only the newest step is still a guess.
# Gemma's and Qwen's vocabularies have a token for each digit, and count code at up to 1.36 times Turnfold's count.
_DENSE_RATIO = 1.4
_DENSE_MODELS = "gemma|qwen|qwq"
# These count as Turnfold does, or have so large a window that a small limit is the host's choice and not the model's.
_HOSTED_MODELS = r"gpt|\bo\d\b|codex|claude|opus|sonnet|haiku|fable|mythos|gemini"
_SMALL_WINDOW = 50_000

_LEAST_ROOM = 100_000  # In a smaller room, the share of it that `light` keeps is small enough.
_TARGET = 40_000  # over and above the system prompt and the tools
_LARGE_STEP = 4000
_BETWEEN_REQUESTS = 0.6  # Less is lost at a new prompt than in mid-task, so this share of the cost is enough there.
_STEP_MARGIN = 0.1  # A request stays this far below a price step, since its count may be low.


class Defaults(Struct):
    trigger_ratio: float
    target_ratio: float
    recent_tool_tokens: int
    summary_concurrency: int


PRESETS = load("presets.toml", dict[Preset, Defaults])


class Window(NamedTuple):
    """What the host asked for, with its preset filled in. Sizes are in the provider's count."""

    context_limit: int
    reserve: int
    room: int
    overhead: int
    trigger_ratio: float
    target_ratio: float
    recent_tool_tokens: int
    model: str | None = None
    max_request: int | None = None
    is_auto: bool = False  # The preset is `auto`, and the host has stated no ratio of its own.


class Budget(NamedTuple):
    """Sizes are in Turnfold's count, which `scale` converts to the provider's."""

    scale: Scale
    fit: int  # The largest view that is safely inside the room.
    trigger: int
    target: int
    recent_tools: int
    nominal: int  # The target, before the overhead is taken from it.
    margin: float = 0.0  # The room is larger than `fit` by this share, in case the count is too low.
    ceiling: int = 0  # Even the kernel prunes from this size, since the user or a price step limits it.
    rewrite_cost: float = 0  # If this is set, a plan is also made once waiting has cost as much. See `has_paid`.


def window_of(params: ProcessParams) -> Window:
    preset, room = PRESETS[params.preset], params.context_limit - params.reserve_tokens
    trigger = params.trigger_ratio or preset.trigger_ratio
    target = params.target_ratio or preset.target_ratio * min(1.0, trigger / preset.trigger_ratio)
    if target >= trigger:
        raise invalid_params("targetRatio", f"Expected less than the trigger ratio ({trigger})")
    if room <= 0:
        raise invalid_params("reserveTokens", f"Expected less than `contextLimit` ({params.context_limit})")
    recent = params.recent_tool_tokens
    if recent is None:
        recent = min(preset.recent_tool_tokens, int(_MOST_RECENT_SHARE * room))
    is_auto = params.preset == "auto" and not (params.trigger_ratio or params.target_ratio)
    sizes = params.context_limit, params.reserve_tokens, room, params.overhead_tokens, trigger, target, recent
    return Window(*sizes, params.model, params.max_request_tokens, is_auto)


def budget_of(window: Window, calibration: Calibration, tokenizer: Tokenizer, tokens: int) -> Budget:
    """`tokens` is the size of the view before any new plan."""
    limit, room, scale = window.context_limit, window.room, calibration.scale(window.room, window.overhead)
    if calibration.ceiling and calibration.ceiling[0] == limit:
        limit = min(limit, scale.real(calibration.ceiling[1]))
        room = min(room, limit - min(window.reserve, limit // 2))  # The reserve was set for a larger window.
    margin = _CALIBRATED_MARGIN if calibration.samples else 0 if tokenizer.exact else ESTIMATE_MARGIN
    fit = int(scale.count(room) / (1 + margin))
    if _may_be_dense(window.model, limit, window.reserve):
        fit = min(fit, _dense_fit(room, scale, calibration, tokens))
    trigger = min(fit, scale.count(room * window.trigger_ratio))
    target = min(trigger, scale.count(room * window.target_ratio))
    recent_tools = int(window.recent_tool_tokens / scale.slope)
    return Budget(scale, fit, trigger, target, recent_tools, int(fit * (1 + margin) * window.target_ratio), margin, fit)


def _may_be_dense(model: str | None, context_limit: int, reserve: int) -> bool:
    """A small window is likely a local server's, which serves any model under any id."""
    if not model:
        return context_limit < _SMALL_WINDOW and reserve > 0  # With no reserve either, nothing says it is a window.
    if re.search(_DENSE_MODELS, model, re.IGNORECASE):
        return True
    return context_limit < _SMALL_WINDOW and not re.search(_HOSTED_MODELS, model, re.IGNORECASE)


def _dense_fit(room: int, scale: Scale, calibration: Calibration, tokens: int) -> int:
    """The largest view that fits even if all that the provider has not yet counted is dense. It has `tokens` now."""
    free = room - scale.offset
    if not calibration.samples:
        # The system prompt and tools are a guess too, but their margin may take only half of the room that they leave.
        return int(max(room - _DENSE_RATIO * scale.offset, free / 2) / _DENSE_RATIO)
    new, extra = max(0, tokens - calibration.samples[-1][0]), max(0, _DENSE_RATIO - scale.slope)
    return int(max((free - extra * new) / scale.slope, free / (scale.slope + extra)))  # At most, all of it is new.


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
