"""The measures of a pruner, which add up over requests and over logs."""

from msgspec import Struct

CACHED_PRICE = 0.1
FRESH_PRICE = 1.25


class Recall(Struct, frozen=True):
    needed: int = 0
    missed: int = 0

    def __add__(self, other: "Recall") -> "Recall":
        return Recall(self.needed + other.needed, self.missed + other.missed)

    @property
    def share_missed(self) -> float:
        return self.missed / self.needed if self.needed else 0.0


class Figures(Struct, rename="camel", kw_only=True):
    requests: int = 0
    overflows: int = 0
    peak_tokens: int = 0
    priced_tokens: float = 0.0
    unpruned_priced_tokens: float = 0.0  # what never pruning would cost, in an unlimited window
    cost: float = 1.0  # the ratio of those two; it is a field so that it appears in the JSON
    plans: int = 0  # set by the caller, since the scorer sees only views
    rewrites: int = 0
    names: Recall = Recall()
    lines: Recall = Recall()
    prompts: Recall = Recall()

    def __post_init__(self) -> None:
        self.cost = self.priced_tokens / self.unpruned_priced_tokens if self.unpruned_priced_tokens else 1.0

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(
            requests=self.requests + other.requests,
            overflows=self.overflows + other.overflows,
            peak_tokens=max(self.peak_tokens, other.peak_tokens),
            priced_tokens=round(self.priced_tokens + other.priced_tokens, 2),
            unpruned_priced_tokens=round(self.unpruned_priced_tokens + other.unpruned_priced_tokens, 2),
            plans=self.plans + other.plans,
            rewrites=self.rewrites + other.rewrites,
            names=self.names + other.names,
            lines=self.lines + other.lines,
            prompts=self.prompts + other.prompts,
        )


def price(tokens: int, cached: int) -> float:
    """The cost of a request's input, where one token at the provider's base price costs 1."""
    return CACHED_PRICE * cached + FRESH_PRICE * (tokens - cached)
