"""The one table of Turnfold's methods. Dispatch, capabilities and the schema are all read from it."""

from typing import Literal, NamedTuple

from turnfold_protocol import archive, compact, host, kernel, session
from turnfold_protocol.base import Wire


class Method(NamedTuple):
    name: str
    summary: str
    params: type[Wire]
    result: type[Wire] | None  # None for a notification
    served_by: Literal["server", "host"] = "server"


PROCESS = Method(
    "compact/process", "Give the view to send in place of a history.", compact.ProcessParams, compact.ProcessResult
)
PLAN = Method(
    "compact/plan", "Preview a view. Writes nothing and calls nobody.", compact.ProcessParams, compact.PlanResult
)
REPLAY = Method("compact/replay", "Apply a stored plan. Never plans.", compact.ReplayParams, compact.ReplayResult)
HANDOVER = Method(
    "compact/handover",
    "Give a summary to a host that cuts its own history.",
    compact.ProcessParams,
    compact.HandoverResult,
)
CONFIGURE = Method(
    "compact/configure", "Set `bypassSummaries` for calls under way and later ones.", compact.ConfigureParams, None
)
RECALL = Method("archive/recall", "Give the original behind a handle.", archive.RecallParams, archive.RecallResult)
SEARCH = Method("archive/search", "Find text in what has left the view.", archive.SearchParams, archive.SearchResult)
STATUS = Method("session/status", "Say where a conversation's tokens are.", session.SessionParams, session.StatusResult)
EXPLAIN = Method(
    "session/explain",
    "Say what each plan did and why, and where an item is now.",
    session.ExplainParams,
    session.ExplainResult,
)
LIST = Method("session/list", "List the stored conversations.", session.ListParams, session.ListResult)
DELETE = Method(
    "session/delete",
    "Remove all that is stored for a conversation and its subagents.",
    session.SessionParams,
    session.DeleteResult,
)
DELETE_PREFIX = Method(
    "session/deletePrefix",
    "Remove every conversation whose key starts with a prefix.",
    session.DeletePrefixParams,
    session.DeletePrefixResult,
)
PROCESS_TURN = Method(
    "kernel/processTurn",
    "Give the view, with a nudge to compress when one is due.",
    kernel.TurnParams,
    kernel.TurnResult,
)
APPLY_COMPRESSION = Method(
    "kernel/applyCompression",
    "Replace ranges of the last history with the model's summaries.",
    kernel.CompressParams,
    kernel.CompressResult,
)
REJECTION_FEEDBACK = Method(
    "kernel/rejectionFeedback",
    "Word a rejection to suit the number of failures in a row. Changes nothing.",
    kernel.FeedbackParams,
    kernel.FeedbackResult,
)
DECOMPRESS = Method("kernel/decompress", "Give a block's originals.", kernel.DecompressParams, archive.RecallResult)
TOOLS = Method(
    "kernel/tools", "Give the model's tools and their system prompt.", kernel.ToolsParams, kernel.ToolsResult
)
CALL_TOOL = Method("kernel/callTool", "Run one of the model's tools.", kernel.CallToolParams, kernel.CallToolResult)
SUMMARIZE = Method("host/summarize", "Ask a model for a summary.", host.SummarizeParams, host.SummarizeResult, "host")
STORE_ATTACHMENT = Method(
    "host/storeAttachment",
    "Store a file durably and give its link.",
    host.StoreAttachmentParams,
    host.StoreAttachmentResult,
    "host",
)
PRICE_ATTACHMENT = Method(
    "host/priceAttachment",
    "Say what a file costs in tokens.",
    host.PriceAttachmentParams,
    host.PriceAttachmentResult,
    "host",
)

METHODS = {method.name: method for method in list(globals().values()) if isinstance(method, Method)}
