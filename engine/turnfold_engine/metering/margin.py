"""How far below the room a view stays, since the model may count more tokens than Turnfold does."""

import re

from turnfold_engine.base.calibration import Calibration, Scale
from turnfold_engine.base.tokenizer import Tokenizer

ESTIMATE_MARGIN = 0.10
CALIBRATED_MARGIN = 0.03  # Once calibrated, only the newest step is still a guess.
# Gemma's and Qwen's vocabularies have a token for each digit, and count code at up to 1.36 times Turnfold's count.
DENSE_RATIO = 1.4
_DENSE_MODELS = "gemma|qwen|qwq"
# These count as Turnfold does, or have so large a window that a small limit is the host's choice and not the model's.
_HOSTED_MODELS = r"gpt|\bo\d\b|codex|claude|opus|sonnet|haiku|fable|mythos|gemini"
_SMALL_WINDOW = 50_000


def may_be_dense(model: str | None, context_limit: int, reserve: int) -> bool:
    """A small window is likely a local server's, which serves any model under any id."""
    if not model:
        return context_limit < _SMALL_WINDOW and reserve > 0  # With no reserve either, nothing says it is a window.
    if re.search(_DENSE_MODELS, model, re.IGNORECASE):
        return True
    return context_limit < _SMALL_WINDOW and not re.search(_HOSTED_MODELS, model, re.IGNORECASE)


def usual_margin(calibration: Calibration, tokenizer: Tokenizer) -> float:
    return CALIBRATED_MARGIN if calibration.samples else 0 if tokenizer.exact else ESTIMATE_MARGIN


def dense_fit(room: int, scale: Scale, calibration: Calibration, tokens: int) -> int:
    """The largest view that fits even if all that the provider has not yet counted is dense. It has `tokens` now."""
    free = room - scale.offset
    if not calibration.samples:
        # The system prompt and tools are a guess too, but their margin may take only half of the room that they leave.
        return int(max(room - DENSE_RATIO * scale.offset, free / 2) / DENSE_RATIO)
    new, extra = max(0, tokens - calibration.samples[-1][0]), max(0, DENSE_RATIO - scale.slope)
    return int(max((free - extra * new) / scale.slope, free / (scale.slope + extra)))  # At most, all of it is new.
