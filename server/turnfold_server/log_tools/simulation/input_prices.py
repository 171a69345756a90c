"""The list prices of the models that agents commonly run on. A test compares them with those in genai-prices."""

import re

# Dollars for a million input tokens. A model that is not named has no known price: successors often cost less.
_MODELS_BY_PRICE = {
    15: "opus-4 opus-4-0 opus-4-1",
    10: "fable-5 fable-5-1 gpt-6-astra",
    8: "fable-5-2 mythos-5-2 gpt-6-2-astra gpt-6-3-astra",
    5: "opus-4-5 opus-4-6 opus-4-7 opus-4-8 opus-5 gpt-5-5 gpt-5-6-sol",
    4: "opus-5-5 gemini-4-argon gemini-4-carbon",
    3: "3-7-sonnet sonnet-4 sonnet-4-0 sonnet-4-5 sonnet-4-6 gemini-4-neon",
    2.5: "gpt-4o gpt-5-4",
    2: "sonnet-5 sonnet-5-5 gpt-4-1 o3 gpt-5-6-terra gpt-6-sol gpt-6-1-sol gpt-6-2-sol gemini-3-pro gemini-3-1-pro",
    1.75: "gpt-5-2 gpt-5-3",
    1.5: "gemini-3-5-flash gemini-3-6-flash gemini-3-7-flash gemini-3-8-flash gemini-4-hydrogen",
    1.25: "gpt-5 gpt-5-1",
    1: "haiku-4-5 gpt-6-1-terra",
    0.75: "gpt-5-4-mini",
    0.5: "gemini-3-flash",
    0.3: "gemini-2-5-flash",
    0.25: "gpt-5-mini gpt-5-1-mini",
    0.2: "gpt-5-6-luna",
    0.1: "haiku-5-5 gpt-6-luna",
}
PRICES = {model: price for price, models in _MODELS_BY_PRICE.items() for model in models.split()}
# What hosts and resellers put around a model's name, and the variants that cost the same.
_AROUND = re.compile(r".*/|.*claude-|-codex(?:-max)?|-preview|-latest|[-@]20\d{6}|-v\d(?::\d)?$|\[1m\]")


def input_price(model: str | None) -> float | None:
    return PRICES.get(_AROUND.sub("", (model or "").lower()).replace(".", "-"))
