"""What a simulation gives."""

from typing import Literal, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from turnfold_engine.base.models import CachePrices, cache_prices
from turnfold_engine.base.parts import Role
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import StageSaving
from turnfold_protocol.settings import Preset
from turnfold_server.log_tools.logs import Log
from turnfold_server.log_tools.simulation.recording import TermKind

MessageState: TypeAlias = Literal["kept", "shortened", "summarized", "removed"]
RunName: TypeAlias = Preset | Literal["host", "unpruned"]  # "host" is the session without Turnfold

_HOUR_CACHE_WRITE = 2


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
    bill: float = 1.0  # the cost, where the host's own is 1
    dollars: float | None = None  # for input, where the model's price is known
    plans: int = 0  # set by the caller, since the scorer sees only views; for the host, its compactions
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
            dollars=None if self.dollars is other.dollars is None else (self.dollars or 0) + (other.dollars or 0),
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
    max_request_tokens: int | None = None
    input_price: float | None = None  # in dollars for a million tokens; None for the model's own
    cache_read_price: float | None = None
    cache_write_price: float | None = None
    cache_minutes: float | None = None  # None for a cache that misses only where the log says so
    prunes_early: bool = False  # whether the host says when the cache has expired

    @property
    def room(self) -> int:
        return self.context_limit - self.reserve_tokens

    def prices_for(self, log: Log) -> CachePrices:
        listed, read, write = cache_prices(log.model), self.cache_read_price, self.cache_write_price
        if log.has_hour_cache and listed.write > 1:  # `--model` may have named one that does not charge for writes
            listed = replace(listed, write=_HOUR_CACHE_WRITE, lifetime_seconds=3600)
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
    """One log under one preset, as the host ran it, or unpruned. What the host missed is not known."""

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
    input_price: float | None  # in dollars for a million tokens
    counted_requests: int  # those whose size, unpruned, is the provider's own count
    is_recorded: bool  # whether the host's run is from the log's counts, and not modelled
    repeated_requests: int  # those that an earlier log has too, which are not billed again
    warnings: list[Notice]
    messages: list[MessagePreview]
    history_lengths: list[int]  # in messages, at each request
    runs: dict[RunName, Run]

    @property
    def figures(self) -> dict[RunName, Figures]:
        return {name: run.figures for name, run in self.runs.items()}


class Recommendation(_Result, frozen=True):
    preset: Preset  # the best of those that were tried, even if it saves nothing
    verdict: Literal["saves", "same", "costs-more"]
    text: str


class Report(_Result, frozen=True):
    setup: Setup
    total: dict[RunName, Figures]
    logs: list[LogResult]
    recommendation: Recommendation
