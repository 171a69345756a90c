"""What a model's id says about its reasoning and its image prices."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from turnfold_protocol.errors import invalid_params
from turnfold_protocol.settings import ImageRule, ModelRule


class Profile(Struct, frozen=True):
    """The fields of `ModelRule`, resolved for one model."""

    bound: bool = False
    required: bool = False
    images: ImageRule | None = None


def since(major: int, minor: int) -> str:
    """A pattern for this version and every later one. A date, or a size such as `8b`, is no part of a version."""
    return rf"[-_ ]?(?:{major}[-._](?:[{minor}-9]|[1-9]\d)|[{major + 1}-9]|[12]\d)(?![\dbk])"


_START = "(?<![a-z])"  # Unlike a word boundary, this also holds after an underscore.
_CLAUDE = rf"(?:claude|{_START}(?:opus(?:plan)?|sonnet|haiku|fable|mythos))"
_ANY_CLAUDE = rf"claude|{_CLAUDE}(?![a-z])"

# Newest first within a family, so that a model later than any here is treated like the latest.
BUILT_IN = (
    # Claude's thinking is bound unless the model is known to be older than that rule, as a wrong "no" is refused.
    ModelRule(pattern=_START + "(?:fable|mythos)" + since(5, 1), bound=True),
    ModelRule(pattern=_CLAUDE + since(5, 5), bound=True),
    ModelRule(pattern=_CLAUDE + r"[-_ ]?v?\d|mythos-preview|claude-instant", bound=False),
    ModelRule(pattern=_ANY_CLAUDE, bound=True),
    ModelRule(pattern=_CLAUDE + since(4, 7), images="claude-4.7"),
    ModelRule(pattern=_CLAUDE + r"[-_ ]?v?\d", images="claude"),
    ModelRule(pattern=_ANY_CLAUDE, images="claude-4.7"),  # an alias with no version names a recent model
    ModelRule(pattern="gpt" + since(5, 6), images="gpt-5.6"),
    ModelRule(pattern="gpt" + since(5, 5), images="gpt-5.5"),
    ModelRule(pattern="gpt" + since(5, 2), images="gpt-5.2"),
    ModelRule(pattern=r"gpt[-_ ]?5", images="gpt-5"),
    ModelRule(pattern=r"gpt[-_ ]?4|\bo[134]\b", images="gpt-4o"),
    ModelRule(pattern=r"gemini[-_ ]?[12](?!\d)", images="gemini-2.5"),
    ModelRule(pattern="gemini", images="gemini-3"),
    ModelRule(pattern=rf"deepseek|kimi|moonshot|\bk2p\d|{_START}mimo(?![a-z])", required=True),
)


def profile(model: str | None, overrides: Sequence[ModelRule] = ()) -> Profile:
    """For each fact, the first matching rule that states it wins. An absent model is matched as ""."""
    return _profile(model or "", tuple(overrides))


@lru_cache(maxsize=256)
def _profile(model: str, overrides: tuple[ModelRule, ...]) -> Profile:
    built_in = BUILT_IN if model else ()  # None matches an absent model, and compiling them takes milliseconds.
    rules = [rule for rule in (*overrides, *built_in) if re.search(rule.pattern, model, re.IGNORECASE)]
    facts = {
        fact: value
        for rule in reversed(rules)
        for fact in Profile.__struct_fields__
        if (value := getattr(rule, fact)) is not None
    }
    return Profile(**facts)


def check_rules(overrides: Sequence[ModelRule]) -> None:
    for index, rule in enumerate(overrides):
        try:
            re.compile(rule.pattern, re.IGNORECASE)
        except (re.error, OverflowError, RecursionError) as error:
            path = f"initializationOptions.models[{index}].pattern"
            raise invalid_params(path, f"Expected a regular expression: {error}") from error
