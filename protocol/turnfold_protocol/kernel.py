"""The `kernel/…` methods."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from turnfold_protocol.base import Count, FormatName, Notice, Positive, Ratio, SessionKey, Wire
from turnfold_protocol.compact import ProcessParams, ProcessResult

Tier = Literal[1, 2, 3]
ToolName = Literal["compress", "recall", "search_context", "context_status"]
Texts = Annotated[dict[str, str] | None, Meta(description="Replacements for the texts that the model reads, by name.")]
NudgeReason = Literal[
    "low-usage",
    "little-growth",
    "little-pending",
    "nothing-pending",
    "already-shown",
    "calls-pending",
    "no-room",
    "side-request",
    "growth",
    "pressure",
    "emergency",
]
RefusalCode = Literal[
    "unreadable",
    "unknown-ref",
    "already-covered",
    "protected",
    "range-too-small",
    "summary-too-short",
    "summary-too-long",
    "no-saving",
]


class KernelSettings(Wire, kw_only=True, frozen=True):
    """When to nudge, and what may be compressed. Each `Pct` is the share of the room that the view fills."""

    min_context_limit_pct: Annotated[Ratio, Meta(description="No nudge below this usage.")] = 0.45
    max_context_limit_pct: Annotated[Ratio, Meta(description="From here, less is needed for a nudge.")] = 0.75
    emergency_threshold_pct: Annotated[Ratio, Meta(description="From here, a nudge on every call.")] = 0.95
    growth_tokens: Annotated[Positive | None, Meta(description="Default: a quarter of the window, to 100,000.")] = None
    growth_floor: Annotated[Count | None, Meta(description="Default: 45% of `growthTokens`.")] = None
    min_compress_range: Annotated[
        Count | None, Meta(description="In characters. Default: 5,000, or a tenth of a small room.")
    ] = None
    min_summary_chars: Count = 50
    max_summary_chars: Positive = 20_000
    protect_recent_messages: Annotated[
        Count | None, Meta(description="Default: 5, or one for each 2,000 tokens of a small room.")
    ] = None
    protect_recent_tokens: Annotated[Count | None, Meta(description="Default: 5,000, or a fifth of a small room.")] = (
        None
    )
    texts: Texts = None


class Stamps(Wire, kw_only=True, frozen=True):
    """The view's size when a nudge last went into it. Zero or absent is never."""

    last_nudge_shown_tokens: Count
    last_shown_by_tier: dict[Literal["1", "2", "3"], Count]


class KernelState(Wire, kw_only=True, frozen=True):
    compress_rejects: Annotated[Count, Meta(description="Calls in a row that made no block.")]
    nudge: Stamps


class HostState(Wire, kw_only=True, frozen=True):
    """State that the host keeps itself. What it gives wins over what is stored."""

    compress_rejects: Count | None = None
    nudge: Stamps | None = None


class TurnParams(ProcessParams, kw_only=True, frozen=True):
    kernel: KernelSettings = KernelSettings()
    backstop: Annotated[bool, Meta(description="Fall back on the ladder if the view outgrows the room.")] = True
    state: HostState | None = None


class OfferedRange(Wire, kw_only=True, frozen=True):
    start_ref: str
    end_ref: str
    tokens: int


class Nudge(Wire, kw_only=True, frozen=True):
    should_inject: Annotated[bool, Meta(description="True when the server has put a nudge at the end of the view.")]
    tier: Annotated[Tier | None, Meta(description="Of the blocks that it asks for.")]
    emergency: bool
    usage: float
    reason: NudgeReason
    ranges: Annotated[list[OfferedRange], Meta(description="Ranges that would be accepted now.")]


class TurnResult(ProcessResult, kw_only=True, frozen=True):
    nudge: Nudge
    state: KernelState


class CompressRange(Wire, kw_only=True, frozen=True):
    start_ref: str
    end_ref: str
    summary: str
    topic: str = ""


class ToolRunParams(Wire, kw_only=True, frozen=True):
    session_key: SessionKey
    tool_call_id: Annotated[str | None, Meta(description="The model's call, so that it is counted once.")] = None
    revision: Annotated[str | None, Meta(description="The view that the model saw. Default: the last.")] = None
    state: HostState | None = None
    texts: Texts = None


class CompressParams(ToolRunParams, kw_only=True, frozen=True):
    ranges: list[CompressRange]


class RangeRefusal(Wire, kw_only=True, frozen=True):
    code: RefusalCode
    message: str


class CompressResult(Wire, kw_only=True, frozen=True):
    blocks_created: int
    block_ids: list[str]
    tokens_compressed: Annotated[int, Meta(description="The size of the ranges that became blocks.")]
    errors: list[RangeRefusal]
    warnings: list[Notice]
    text: Annotated[str, Meta(description="The tool's result, for the model.")]
    state: KernelState


class FeedbackParams(Wire, kw_only=True, frozen=True):
    """Give `sessionKey` or `state`."""

    base_text: str
    session_key: SessionKey | None = None
    state: HostState | None = None
    texts: Texts = None


class FeedbackResult(Wire, kw_only=True, frozen=True):
    text: str
    compress_rejects: int
    warnings: list[Notice]


class DecompressParams(Wire, kw_only=True, frozen=True):
    session_key: SessionKey
    block_id: str
    offset: Annotated[Count, Meta(description="In characters (code points).")] = 0
    limit: Annotated[Positive | None, Meta(description="In characters. Default: all the rest.")] = None
    state: HostState | None = None


class ToolsParams(Wire, kw_only=True, frozen=True):
    format: FormatName
    names: Annotated[tuple[ToolName, ...] | None, Meta(description="Default: all four.")] = None
    texts: Texts = None
    state: HostState | None = None


class ToolsResult(Wire, kw_only=True, frozen=True):
    tools: Annotated[list[dict[str, Any]], Meta(description="Definitions, in the shape that the format's API takes.")]
    system_prompt: Annotated[str, Meta(description="A short section to add to the host's own.")]
    warnings: list[Notice]


class CallToolParams(ToolRunParams, kw_only=True, frozen=True):
    name: str
    arguments: Annotated[Any, Meta(description="As the model gave them, parsed or not.")] = None


class CallToolResult(Wire, kw_only=True, frozen=True):
    text: str
    is_error: bool
    warnings: list[Notice]
    state: Annotated[KernelState | None, Meta(description="After `compress`.")] = None
