"""What a simulation gives."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from turnfold_engine.base.cache_prices import CachePrices, cache_prices
from turnfold_engine.base.parts import Role
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import StageSaving
from turnfold_protocol.settings import Preset
from turnfold_server.log_tools.simulation.recording import TermKind

MessageState: TypeAlias = Literal["kept", "shortened", "summarized", "removed"]
RunName: TypeAlias = Preset | Literal["unpruned"]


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
    replies: Recall = Recall()
    files: Recall = Recall()
    edits: Recall = Recall()

    def __post_init__(self) -> None:
        self.cost = self.priced_tokens / self.unpruned_priced_tokens if self.unpruned_priced_tokens else 1.0

    @property
    def recalls(self) -> dict[str, Recall]:
        """By their headings, from what the user said down to lines of code."""
        return {
            "Prompts": self.prompts,
            "Replies": self.replies,
            "Files": self.files,
            "Edits": self.edits,
            "Names": self.names,
            "Lines": self.lines,
        }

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
            replies=self.replies + other.replies,
            files=self.files + other.files,
            edits=self.edits + other.edits,
        )


class _Result(Struct, rename="camel", frozen=True):
    """Requests and messages are numbered from 0."""


class Setup(_Result, frozen=True):
    context_limit: int
    presets: tuple[Preset, ...]
    reserve_tokens: int = 0
    overhead_tokens: int = 0
    bypass_summaries: bool = False
    tokenizer: str = "estimate"
    log_text: bool = True  # whether the results may quote the logs
    provider_counts: bool = True  # whether to go by them, where a log has them
    cache_read_price: float | None = None  # None for the model's own
    cache_write_price: float | None = None
    cache_minutes: float | None = None  # None for a cache that never expires
    prunes_early: bool = False  # whether the host says when the cache has expired

    @property
    def room(self) -> int:
        return self.context_limit - self.reserve_tokens

    def prices_for(self, model: str | None) -> CachePrices:
        listed, read, write = cache_prices(model), self.cache_read_price, self.cache_write_price
        return replace(
            listed, read=listed.read if read is None else read, write=listed.write if write is None else write
        )


class Miss(_Result, frozen=True):
    kind: TermKind
    text: str
    times: int
    first_request: int
    message: int  # the index of the last message that held the term before that request


class Change(_Result, frozen=True):
    message: int
    request: int
    state: MessageState = field(name="fate")


class Run(_Result, frozen=True):
    """One log under one preset, or unpruned."""

    figures: Figures
    sizes: list[int]  # of each request's view
    stages: list[StageSaving] = []  # summed over all plans, the largest saving first
    changes: list[Change] = []  # in order; a message that has no change was always kept
    misses: list[Miss] = []  # a sample, not all of them


class MessagePreview(_Result, frozen=True):
    role: Role
    tokens: int
    preview: str


class LogResult(_Result, frozen=True):
    file: str
    source: str
    format: str
    model: str | None
    prices: CachePrices
    counted_requests: int  # those whose size, unpruned, is the provider's own count
    warnings: list[Notice]
    messages: list[MessagePreview]
    history_lengths: list[int]  # in messages, at each request
    runs: dict[RunName, Run]

    @property
    def figures(self) -> dict[RunName, Figures]:
        return {name: run.figures for name, run in self.runs.items()}


class Report(_Result, frozen=True):
    setup: Setup
    total: dict[RunName, Figures]
    logs: list[LogResult]


def report_on(setup: Setup, logs: Sequence[LogResult]) -> Report:
    """The totals are sums, so a long log counts for more. There must be at least one log."""
    total = {name: sum((log.runs[name].figures for log in logs), Figures()) for name in logs[0].runs}
    return Report(setup, total, list(logs))
