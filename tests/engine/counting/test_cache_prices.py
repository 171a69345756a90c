import re
from datetime import UTC, datetime

import pytest
from genai_prices.data import providers

from turnfold_engine.base.models import CachePrices, cache_prices

# The families that the table knows, less their models for pictures and speech, and aliases with no version.
FAMILIES = {
    "anthropic": r"claude-(?!3-haiku)",  # Its prices were rounded to whole cents.
    "openai": r"(?:gpt-\d|o\d|codex)(?!.*image)",
    "google": r"gemini-\d(?!.*(?:image|tts|vision))",
    "deepseek": r"deepseek-(?!v3\.1|chat$|reasoner)",
    "x-ai": r"grok-(?!code|build)",
}


def base(price):
    return float(getattr(price, "base", price) or 0)


def listed():
    """Each model's prices in genai-prices, as it ships them. Nothing is fetched."""
    for provider in providers:
        for model in provider.models:
            prices = model.get_prices(datetime(2027, 1, 1, tzinfo=UTC))
            if re.match(FAMILIES.get(provider.id, "$"), model.id) and base(prices.input_mtok):
                yield model.id, prices


LISTED = dict(listed())


def test_the_list_has_every_family():
    assert {name.split("-")[0] for name in LISTED} >= {"claude", "gpt", "gemini", "deepseek", "grok"}


@pytest.mark.parametrize("field", ["read", "write"])
def test_cache_prices_are_those_of_the_list(field):
    ratios = {name: base(getattr(each, f"cache_{field}_mtok")) / base(each.input_mtok) for name, each in LISTED.items()}
    stated = {name: ratio for name, ratio in ratios.items() if ratio}
    assert {name: getattr(cache_prices(name), field) for name in stated} == pytest.approx(stated, rel=0.07)


def test_steps_are_those_of_the_list():
    def step(price):
        tiers = getattr(price, "tiers", None)
        return (tiers[0].start, round(float(tiers[0].price) / base(price), 2)) if tiers else (None, 1)

    # The list gives this model a step only when it is bought through OpenRouter. LiteLLM's gives it one everywhere.
    steps = {name: step(each.input_mtok) for name, each in LISTED.items()} | {"gemini-2.5-pro": (200_000, 2)}
    assert {name: (cache_prices(name).step, cache_prices(name).step_factor) for name in steps} == steps


@pytest.mark.parametrize(
    ("model", "prices"),
    [
        (None, CachePrices(0.1, 1.25)),
        ("local", CachePrices(0.1, 1.25)),
        ("claude-sonnet-4-20250514", CachePrices(0.1, 1.25, lifetime_seconds=300)),
        ("claude-sonnet-4-5-20250929", CachePrices(0.1, 1.25, 200_000, 2, 300)),
        ("global.anthropic.claude-haiku-5-5", CachePrices(0.1, 1.25, 100_000, 5, 300)),
        ("anthropic/claude-opus-5.5", CachePrices(0.05, 1.25, lifetime_seconds=300)),
        ("openai/gpt-7", CachePrices(0.05, 1.25, 272_000, 2, 1800)),
        ("gpt-5-codex", CachePrices(0.1, 1)),
        ("models/gemini-3.1-pro-preview", CachePrices(0.1, 1, 200_000, 2)),
    ],
)
def test_an_id_is_read_as_hosts_spell_it(model, prices):
    assert cache_prices(model) == prices


def test_past_the_step_the_whole_request_is_dearer():
    prices = CachePrices(0.1, 1, step=1000, step_factor=5)
    assert prices.cost(1000, cached=900) == pytest.approx(190)
    assert prices.cost(1001, cached=900) == pytest.approx(5 * 191)
