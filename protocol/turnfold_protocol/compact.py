"""The `compact/…` methods."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from turnfold_protocol.base import Count, FormatName, Messages, Notice, Positive, Ratio, SessionKey, Wire
from turnfold_protocol.host import AttachmentInfo, SummarizeParams
from turnfold_protocol.settings import Attachments, Convention, Pin, Preset, Reasoning, Recovery

Outcome = Literal["unchanged", "replayed", "planned"]
PlanReason = Literal[
    "trigger", "cache-expired", "forced", "overflow", "bytes", "prefix-changed", "policy-changed", "summaries-bypassed"
]
Rejection = Literal["no-plan", "prefix-changed", "regrown", "policy-changed", "summaries-bypassed"]
Origins = Annotated[
    list[int | None], Meta(description="Where each message stands in the history; null for a changed one.")
]


class Base(Wire, kw_only=True, frozen=True):
    """Reuses `keep` messages from the start of an earlier history. `messages` follow them."""

    revision: str
    keep: Count


class Refusal(Wire, kw_only=True, frozen=True):
    """The error that the provider gave for the last view."""

    message: str
    status: int | None = None
    is_overflow: Annotated[
        bool, Meta(description="The host knows that the request was too large, whatever the wording.")
    ] = False


class PolicyParams(Wire, kw_only=True, frozen=True):
    """The params that decide whether a stored plan still holds."""

    model: Annotated[str | None, Meta(description="Selects image prices and the reasoning policy.")] = None
    reasoning: Reasoning | None = None
    system: Annotated[Any, Meta(description="The request's system prompt, unless it is in `messages`.")] = None
    tools: Annotated[Any, Meta(description="The request's tool definitions.")] = None
    prefix_key: Annotated[
        str | None,
        Meta(description="When it changes, bound reasoning is removed. Default: a hash of `system` and `tools`."),
    ] = None
    conventions: Annotated[dict[str, Convention] | None, Meta(description="By tool name, over the built-in ones.")] = (
        None
    )
    pins: Annotated[
        tuple[Pin | Count | str, ...] | None,
        Meta(description="A bare number is a message's index; a bare string is a call id, a tool name or a handle."),
    ] = None
    protected_tools: Annotated[tuple[str, ...] | None, Meta(description="Tools whose calls and results stay.")] = None
    attachments: Attachments | None = None
    bypass_summaries: Annotated[
        bool | None, Meta(description="Keep all that the user and the model wrote. Default: as configured, else false.")
    ] = None


class ProcessParams(PolicyParams, kw_only=True, frozen=True):
    session_key: SessionKey
    format: FormatName
    messages: Messages
    context_limit: Annotated[Positive, Meta(description="The model's window, in tokens.")]
    base: Base | None = None
    reserve_tokens: Annotated[Count, Meta(description="Room for the reply.")] = 0
    overhead_tokens: Annotated[
        Count, Meta(description="What is sent beside `messages`. Zero counts `system` and `tools`.")
    ] = 0
    usage: Annotated[Any, Meta(description="The usage object of the provider's last response, as it came.")] = None
    provider_reported_tokens: Annotated[
        Count, Meta(description="The provider's count of the last request. If it is zero, `usage` is read.")
    ] = 0
    reported_for: Annotated[
        str | None, Meta(description="The revision that the usage or the overflow is about. Default: the last.")
    ] = None
    overflow_error: Refusal | None = None
    preset: Annotated[
        Preset,
        Meta(description="Defaults for the next four fields. `auto` prunes when that pays, and `max` the deepest."),
    ] = "auto"
    trigger_ratio: Annotated[
        Ratio | None, Meta(description="Plan from this share of the room: the window less the reserve.")
    ] = None
    target_ratio: Annotated[Ratio | None, Meta(description="Prune down to this share of the room.")] = None
    recent_tool_tokens: Annotated[
        Count | None, Meta(description="How many tokens of the newest calls and results are favoured.")
    ] = None
    summary_concurrency: Annotated[Positive | None, Meta(description="How many summaries are asked for at once.")] = (
        None
    )
    max_request_tokens: Annotated[
        Positive | None, Meta(description="Prune before a request reaches this size, however large the window is.")
    ] = None
    summary_guidance: Annotated[str, Meta(description="Added to every summary prompt.")] = ""
    summaries_allowed: Annotated[bool, Meta(description="False writes outlines and calls no model.")] = True
    stages: Annotated[tuple[str, ...] | None, Meta(description="The stages to allow. Earlier ones go first.")] = None
    force: Annotated[bool, Meta(description="Prune now, even below the trigger.")] = False
    cache_expired: Annotated[
        bool,
        Meta(description="The provider's prompt cache has expired, so prune from halfway between target and trigger."),
    ] = False
    ephemeral: Annotated[bool, Meta(description="Marks a side request, which leaves the stored plan alone.")] = False
    fork_of: Annotated[str | None, Meta(description="The key of the conversation that this one was forked from.")] = (
        None
    )
    host_name: Annotated[str | None, Meta(description="For `turnfold stats`. Default: `clientInfo.name`.")] = None
    project: Annotated[str | None, Meta(description="Its folder, for `turnfold stats`. Default: `rootUri`.")] = None
    recovery: Annotated[Recovery | None, Meta(description="For this call, in place of the server's option.")] = None
    return_snapshot: Annotated[bool, Meta(description="Adds `snapshot` to the result.")] = False
    work_done_token: Annotated[int | str | None, Meta(description="Asks for `$/progress` on summaries.")] = None


class Tokens(Wire, kw_only=True, frozen=True):
    """Sizes as the provider is expected to count them, overhead included."""

    before: Annotated[int, Meta(description="The history.")]
    after: Annotated[int, Meta(description="The view.")]
    trigger: int
    target: int


class StageSaving(Wire, kw_only=True, frozen=True):
    name: str
    saved_tokens: Annotated[int, Meta(description="Negative where the stage added text.")]


class PlanReport(Wire, kw_only=True, frozen=True):
    reason: PlanReason
    stages: list[StageSaving]
    first_changed_index: Annotated[int, Meta(description="The first message of the history that shows differently.")]
    raw_tail_index: Annotated[int, Meta(description="Where the newest part, which the stages spare, begins.")]
    transcript_path: str


class Delta(Wire, kw_only=True, frozen=True):
    """The view is the first `keep` messages of the base revision's view, then these."""

    keep: int
    messages: Messages
    origins: Origins


class ViewResult(Wire, kw_only=True, frozen=True):
    """A view: `messages` and `origins`, or `delta` when the request had `base`."""

    outcome: Annotated[
        Outcome,
        Meta(
            description="`unchanged`: the view is the history. `replayed`: a stored plan was applied. "
            "`planned`: this call made a new plan."
        ),
    ]
    tokens: Tokens
    fits: Annotated[bool, Meta(description="False when the view is over the room. A warning gives the numbers.")]
    needs_native_compaction: Annotated[
        bool, Meta(description="The view does not fit, or `force` ended above the target. Compact it yourself.")
    ]
    warnings: list[Notice]
    messages: Annotated[Messages | None, Meta(description="The view, unless the request had `base`.")] = None
    origins: Origins | None = None
    delta: Delta | None = None
    plan: Annotated[PlanReport | None, Meta(description="When this call made one.")] = None
    retry: Annotated[bool | None, Meta(description="After `overflowError`: whether the view shrank.")] = None


class ProcessResult(ViewResult, kw_only=True, frozen=True):
    revision: Annotated[str, Meta(description="An opaque name for this history and its view.")]
    snapshot: Annotated[str | None, Meta(description="The plan in force, for `compact/replay`.")] = None


class PlanResult(ViewResult, kw_only=True, frozen=True):
    stages: list[StageSaving]
    summary_jobs: list[SummarizeParams]
    attachment_jobs: list[AttachmentInfo]


class ReplayParams(PolicyParams, kw_only=True, frozen=True):
    """Give `sessionKey` or `snapshot`. A policy field that is left out is taken from the plan."""

    format: FormatName
    messages: Messages
    session_key: SessionKey | None = None
    snapshot: Annotated[str | None, Meta(description="A plan from `returnSnapshot`, in place of the stored one.")] = (
        None
    )
    allow_regrown: Annotated[bool, Meta(description="Replay even if the view has grown past the plan's trigger.")] = (
        False
    )


class ReplayResult(Wire, kw_only=True, frozen=True):
    outcome: Literal["replayed", "rejected"]
    warnings: list[Notice]
    messages: Messages | None = None
    origins: Origins | None = None
    reason: Rejection | None = None


class HandoverResult(Wire, kw_only=True, frozen=True):
    """The host replaces the messages before `firstKeptIndex` with the summary."""

    summary: Annotated[str, Meta(description="The user's words, what was done, and handles that still recall.")]
    first_kept_index: Annotated[
        int, Meta(description="The first message to keep. Zero means that there is nothing to cut.")
    ]
    tokens_before: int
    warnings: list[Notice]


class ConfigureParams(Wire, kw_only=True, frozen=True):
    session_key: SessionKey
    bypass_summaries: bool
