"""The host's window and ratios, as sizes in Turnfold's own count."""

from typing import NamedTuple

from turnfold_engine.base.calibration import Calibration, Scale
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.settings import Preset

ESTIMATE_MARGIN = 0.10
CALIBRATED_MARGIN = 0.03  # only the newest step is still a guess
_MOST_RECENT_SHARE = 0.2  # a preset's tool budget shrinks to suit a small window


class Settings(NamedTuple):
    trigger_ratio: float
    target_ratio: float
    recent_tool_tokens: int
    summary_concurrency: int


PRESETS: dict[Preset, Settings] = {
    "light": Settings(0.85, 0.3, 40_000, 4),
    "moderate": Settings(0.75, 0.22, 30_000, 6),
    "max": Settings(0.6, 0.15, 12_000, 8),
}


class Budget(NamedTuple):
    scale: Scale
    fit: int  # the largest view that is safely inside the room
    trigger: int
    target: int
    recent_tools: int
    target_ratio: float


def room_of(params: ProcessParams) -> int:
    if params.reserve_tokens >= params.context_limit:
        raise invalid_params("reserveTokens", f"Expected less than `contextLimit` ({params.context_limit})")
    return params.context_limit - params.reserve_tokens


def settings_of(params: ProcessParams) -> Settings:
    preset = PRESETS[params.preset]
    trigger = params.trigger_ratio or preset.trigger_ratio
    target = params.target_ratio or preset.target_ratio * min(1.0, trigger / preset.trigger_ratio)
    if target >= trigger:
        raise invalid_params("targetRatio", f"Expected less than the trigger ratio ({trigger})")
    recent = params.recent_tool_tokens
    if recent is None:
        recent = min(preset.recent_tool_tokens, int(_MOST_RECENT_SHARE * room_of(params)))
    return Settings(trigger, target, recent, params.summary_concurrency or preset.summary_concurrency)


def budget_of(params: ProcessParams, calibration: Calibration, tokenizer: Tokenizer) -> Budget:
    settings, room = settings_of(params), room_of(params)
    scale = calibration.scale(room, params.overhead_tokens)
    if calibration.ceiling and calibration.ceiling[0] == params.context_limit:
        room = min(room, scale.real(calibration.ceiling[1]) * room // params.context_limit)
    margin = CALIBRATED_MARGIN if calibration.samples else 0 if tokenizer.exact else ESTIMATE_MARGIN
    fit = int(scale.count(room) / (1 + margin))
    trigger = min(fit, scale.count(room * settings.trigger_ratio))
    target = min(trigger, scale.count(room * settings.target_ratio))
    return Budget(scale, fit, trigger, target, int(settings.recent_tool_tokens / scale.slope), settings.target_ratio)
