"""A Python client for the Turnfold server."""

from turnfold.asynchronous import AsyncClient, AsyncSession
from turnfold.cancellation import Cancellation
from turnfold.client import Client
from turnfold.connection import Connection
from turnfold.errors import ServerUnavailableError
from turnfold.options import (
    ClientOptions,
    ProcessOptions,
    ReplayOptions,
    SessionOptions,
    TextOptions,
    ToolOptions,
    TurnOptions,
)
from turnfold.results import Preview, Progress, Replay, TurnView, View
from turnfold.session import Session
from turnfold.transports import Channel, InProcessTransport, StdioTransport, Transport
from turnfold_protocol.archive import Hit, HitCall, RecallResult, SearchResult
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import Delta, HandoverResult, PlanReport, Refusal, StageSaving, Tokens
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.host import AttachmentInfo, PriceAttachmentParams, StoreAttachmentParams, SummarizeParams
from turnfold_protocol.kernel import (
    CallToolResult,
    CompressRange,
    CompressResult,
    FeedbackResult,
    HostState,
    KernelSettings,
    KernelState,
    Nudge,
    OfferedRange,
    RangeRefusal,
    Stamps,
    ToolName,
    ToolsResult,
)
from turnfold_protocol.lifecycle import Capabilities, Retention
from turnfold_protocol.session import (
    CalibrationStatus,
    DeletePrefixResult,
    DeleteResult,
    ExplainedItem,
    ExplainedNote,
    ExplainedPlan,
    ExplainedStage,
    ExplainResult,
    ListedSession,
    ListResult,
    Place,
    StatusResult,
    ViewStatus,
)
from turnfold_protocol.settings import Attachments, Convention, ModelRule, Pin, Preset, Reasoning, Recovery

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "AttachmentInfo",
    "Attachments",
    "CalibrationStatus",
    "CallToolResult",
    "Cancellation",
    "Capabilities",
    "Channel",
    "Client",
    "ClientOptions",
    "CompressRange",
    "CompressResult",
    "Connection",
    "Convention",
    "DeletePrefixResult",
    "DeleteResult",
    "Delta",
    "ErrorCode",
    "ExplainResult",
    "ExplainedItem",
    "ExplainedNote",
    "ExplainedPlan",
    "ExplainedStage",
    "FeedbackResult",
    "HandoverResult",
    "Hit",
    "HitCall",
    "HostState",
    "InProcessTransport",
    "KernelSettings",
    "KernelState",
    "ListResult",
    "ListedSession",
    "ModelRule",
    "Notice",
    "Nudge",
    "OfferedRange",
    "Pin",
    "Place",
    "PlanReport",
    "Preset",
    "Preview",
    "PriceAttachmentParams",
    "ProcessOptions",
    "Progress",
    "RangeRefusal",
    "Reasoning",
    "RecallResult",
    "Recovery",
    "Refusal",
    "Replay",
    "ReplayOptions",
    "Retention",
    "SearchResult",
    "ServerUnavailableError",
    "Session",
    "SessionOptions",
    "StageSaving",
    "Stamps",
    "StatusResult",
    "StdioTransport",
    "StoreAttachmentParams",
    "SummarizeParams",
    "TextOptions",
    "Tokens",
    "ToolName",
    "ToolOptions",
    "ToolsResult",
    "Transport",
    "TurnOptions",
    "TurnView",
    "TurnfoldError",
    "View",
    "ViewStatus",
]
