"""What each model's provider charges for a request's input: for its prompt cache, and for a long context."""

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from turnfold_engine.base.data import load
from turnfold_engine.base.models import expanded


class CachePrices(Struct, frozen=True, forbid_unknown_fields=True):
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


@lru_cache(maxsize=256)
def cache_prices(model: str | None) -> CachePrices:
    if not model:
        return CachePrices()  # Reading and compiling the patterns takes milliseconds.
    tables = load("cache_prices.toml", dict[str, dict[str, CachePrices]])
    long_context = _look_up(tables["steps"], model)
    return replace(_look_up(tables["caches"], model), step=long_context.step, step_factor=long_context.step_factor)


def _look_up(table: dict[str, CachePrices], model: str) -> CachePrices:
    matching = (row for pattern, row in table.items() if re.search(expanded(pattern), model, re.IGNORECASE))
    return next(matching, CachePrices())
