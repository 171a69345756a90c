"""What each model's provider charges for its prompt cache."""

import re
from typing import NamedTuple

from msgspec import Struct

from turnfold_engine.base.models import since


class CachePrices(Struct, frozen=True):
    """Each is a multiple of the model's price for an input token. The defaults are the commonest."""

    read: float = 0.1  # a token that the cache has
    write: float = 1.25  # any other token

    def cost(self, tokens: int, cached: int) -> float:
        return self.read * cached + self.write * (tokens - cached)


class _Rule(NamedTuple):
    pattern: str
    prices: CachePrices


# The first match wins. Newest first within a family, so that a model later than any here is priced like the latest.
# The figures are the ratios in LiteLLM's price list. Claude's writes are those to its five-minute cache.
_RULES = (
    _Rule(r"\b(?:fable|mythos)" + since(5, 1), CachePrices(0.025, 1.25)),
    _Rule(r"\b(?:opus|sonnet)" + since(5, 5), CachePrices(0.05, 1.25)),
    _Rule("gpt" + since(6, 1), CachePrices(0.05, 1.25)),
    _Rule("gpt" + since(5, 6), CachePrices(0.1, 1.25)),
    _Rule(r"gpt[-_ ]?5", CachePrices(0.1, 1)),
    _Rule(r"gpt[-_ ]?4o|\bo1\b|\bo3-mini", CachePrices(0.5, 1)),
    _Rule(r"gpt[-_ ]?4|\bo[34]\b", CachePrices(0.25, 1)),
    _Rule(r"gemini[-_ ]?[4-9](?!\d)", CachePrices(0.05, 1)),
    _Rule("gemini", CachePrices(0.1, 1)),
    _Rule(r"deepseek.{0,10}flash", CachePrices(0.02, 1)),
    _Rule(r"deepseek[-_ ]?v[4-9]", CachePrices(0.033, 1)),
    _Rule("deepseek", CachePrices(0.1, 1)),
)


def cache_prices(model: str | None) -> CachePrices:
    return next((prices for pattern, prices in _RULES if re.search(pattern, model or "", re.IGNORECASE)), CachePrices())
