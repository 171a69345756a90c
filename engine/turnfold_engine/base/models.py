"""What a model's id says about its reasoning and its prices. The rules are in `models.toml` and `cache_prices.toml`."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from turnfold_engine.base.data import load
from turnfold_protocol.settings import ImageRule, ModelRule

_CLAUDE = "(?:claude|(?<![a-z])(?:opus(?:plan)?|sonnet|haiku|fable|mythos))"


class Profile(Struct, frozen=True):
    """The fields of `ModelRule`, resolved for one model."""

    bound: bool = False
    required: bool = False
    images: ImageRule | None = None


def _expanded(pattern: str) -> str:
    """The regular expression for a pattern of the tables on models, which may have `<claude>` and `<5.1+>`."""
    return re.sub(r"<(\d)\.(\d)\+>", lambda v: _since(int(v[1]), int(v[2])), pattern.replace("<claude>", _CLAUDE))


def _since(major: int, minor: int) -> str:
    """A pattern for this version and every later one. A date, or a size such as `8b`, is no part of a version."""
    return rf"[-_ ]?(?:{major}[-._](?:[{minor}-9]|[1-9]\d)|[{major + 1}-9]|[12]\d)(?![\dbk])"


def profile(model: str | None, overrides: Sequence[ModelRule] = ()) -> Profile:
    """For each fact, the first matching rule that states it wins. An absent model is matched as ""."""
    return _profile(model or "", tuple(overrides))


@lru_cache(maxsize=256)
def _profile(model: str, overrides: tuple[ModelRule, ...]) -> Profile:
    # No built-in rule matches an absent model, and compiling them takes milliseconds.
    listed = load("models.toml", dict[str, list[ModelRule]])["rules"] if model else []
    built_in = [replace(rule, pattern=_expanded(rule.pattern)) for rule in listed]
    rules = [rule for rule in (*overrides, *built_in) if re.search(rule.pattern, model, re.IGNORECASE)]
    facts = ((fact, getattr(rule, fact)) for rule in reversed(rules) for fact in Profile.__struct_fields__)
    return Profile(**{fact: value for fact, value in facts if value is not None})


class CachePrices(Struct, frozen=True, forbid_unknown_fields=True):
    """What a request's input costs, in multiples of the price of an input token. The defaults are the commonest."""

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
    matching = (row for pattern, row in table.items() if re.search(_expanded(pattern), model, re.IGNORECASE))
    return next(matching, CachePrices())
