"""Who uses a conversation, and what its requests came to, for `turnfold status` and `turnfold stats`."""

from operator import add
from typing import NamedTuple

from msgspec import Struct

_CHARS_A_TOKEN = 4


class Baseline(Struct, frozen=True, rename="camel"):
    """What is assumed of a host's own compaction, against which the saving is measured."""

    share_of_room: float = 0.9  # It compacts when its context takes this much.
    summary_tokens: int = 8000  # Or a tenth of the context, if that is less.
    output_price: float = 5  # As a multiple of the price of input.


BASELINE = Baseline()


class Bill(NamedTuple):
    """Tokens, by how a provider charges for them."""

    cached: int = 0
    uncached: int = 0
    output: int = 0

    def plus(self, other: "Bill") -> "Bill":
        return Bill(*map(add, self, other))

    @classmethod
    def for_writing(cls, prompt: str, answer: str) -> "Bill":
        """A rough bill for a summary that Turnfold asked for."""
        return cls(0, len(prompt) // _CHARS_A_TOKEN, len(answer) // _CHARS_A_TOKEN)


class Tally(NamedTuple):
    requests: int = 0
    plans: int = 0
    pruned_tokens: int = 0
    bill: Bill = Bill()
    baseline: Bill = Bill()  # The same work, with the host's own compaction in place of Turnfold.

    def plus(self, other: "Tally") -> "Tally":
        return Tally(
            self.requests + other.requests,
            self.plans + other.plans,
            self.pruned_tokens + other.pruned_tokens,
            self.bill.plus(other.bill),
            self.baseline.plus(other.baseline),
        )


class Label(NamedTuple):
    day: str  # in ISO form, by the server's clock and zone
    host_name: str | None
    project: str | None
    model: str | None


class Activity(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Tallies are plain sums, so servers that share a conversation can add theirs in any order."""

    host_name: str | None = None
    project: str | None = None
    first_prompt: str | None = None
    tallies: tuple[tuple[Label, Tally], ...] = ()

    def plus(self, later: "Activity") -> "Activity":
        tallies = dict(self.tallies)
        for label, tally in later.tallies:
            tallies[label] = tallies[label].plus(tally) if label in tallies else tally
        return Activity(
            later.host_name or self.host_name,
            later.project or self.project,
            self.first_prompt or later.first_prompt,
            tuple(tallies.items()),
        )


NO_ACTIVITY = Activity()
