"""Turns the host's window and ratios into sizes in Turnfold's own count."""

import re
from typing import NamedTuple

from msgspec import Struct

from turnfold_engine.base.calibration import Calibration, Scale
from turnfold_engine.base.data import load
from turnfold_engine.base.tokenizer import Tokenizer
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
