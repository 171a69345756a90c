"""What each model's provider charges for a request's input: for its prompt cache, and for a long context."""

import re
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct

from turnfold_engine.base.models import since

_Facts = TypeVar("_Facts")


class CachePrices(Struct, frozen=True):
    """Each price is a multiple of the model's price for an input token. The defaults are the commonest."""

    read: float = 0.1  # a token that the cache has
    write: float = 1.25  # any other token
    step: int | None = None  # In a request of more tokens than this, every token costs `step_factor` times as much.
    step_factor: float = 1.0
    # How long an idle cache is promised to last. It may last longer, and a request may pay for that.
    lifetime_seconds: int | None = None

    def cost(self, tokens: int, cached: int) -> float:
        factor = self.step_factor if self.step is not None and tokens > self.step else 1
        return factor * (self.read * cached + self.write * (tokens - cached))


# In each table, the first match wins. Newest first within a family, so that a model later than any here is priced like
# the latest. A test compares the prices and steps with the list in genai-prices.

# A read, a write and the lifetime. Claude's writes are those to its five-minute cache.
_CACHES = {
    r"\b(?:fable|mythos)" + since(5, 1): (0.025, 1.25, 300),
    r"\b(?:opus|sonnet)" + since(5, 5): (0.05, 1.25, 300),
    r"claude|\b(?:fable|mythos|opus|sonnet|haiku)\b": (0.1, 1.25, 300),
    "gpt" + since(6, 1): (0.05, 1.25, 1800),
    "gpt" + since(5, 6): (0.1, 1.25, 1800),
    r"gpt[-_ ]?5": (0.1, 1, None),
    r"gpt[-_ ]?4(?:o|\.5)|\bo1\b|\bo3-mini": (0.5, 1, None),
    r"gpt[-_ ]?4|\bo[34]\b|codex-mini": (0.25, 1, None),
    r"gemini[-_ ]?[4-9](?!\d)": (0.05, 1, None),
    r"gemini.{0,7}(?:1\.5|2\.0)": (0.25, 1, None),
    "gemini": (0.1, 1, None),
    r"deepseek.{0,10}flash|deepseek-(?:chat|reasoner)$": (0.02, 1, None),
    r"deepseek[-_ ]?v[4-9]": (0.033, 1, None),
    "deepseek": (0.25, 1, None),
    r"grok[-_ ]?(?:4\.(?:20|3|5)\b|code|build)": (0.16, 1, None),
    "grok": (0.25, 1, None),
}
# The step and its factor.
_STEPS = {
    r"\bhaiku" + since(5, 5): (100_000, 5),
    r"\bsonnet[-_ ]?4[-._]5(?!\d)": (200_000, 2),
    r"gpt[-_ ]?5.{0,3}-(?:mini|nano|cyber)": (None, 1),
    "gpt" + since(5, 4): (272_000, 2),
    r"gemini.{0,7}1\.5": (128_000, 2),
    r"gemini.{0,5}-pro": (200_000, 2),
    r"grok[-_ ]?(?:4\.(?:[2-9])|[5-9]|build)": (199_999, 2),
}


@lru_cache(maxsize=256)
def cache_prices(model: str | None) -> CachePrices:
    if not model:
        return CachePrices()  # Compiling the patterns takes milliseconds.
    read, write, lifetime = _look_up(_CACHES, model) or (CachePrices().read, CachePrices().write, None)
    return CachePrices(read, write, *(_look_up(_STEPS, model) or (None, 1)), lifetime)


def _look_up(table: dict[str, _Facts], model: str) -> _Facts | None:
    return next((facts for pattern, facts in table.items() if re.search(pattern, model, re.IGNORECASE)), None)
