"""The one table of Turnfold's methods. Dispatch, capabilities and the schema are all read from it."""

from typing import Literal, NamedTuple

from turnfold_protocol import archive, compact, host, session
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
CONFIGURE = Method(
    "compact/configure", "Set `bypassSummaries` for calls under way and later ones.", compact.ConfigureParams, None
)
RECALL = Method("archive/recall", "Give the original behind a handle.", archive.RecallParams, archive.RecallResult)
STATUS = Method("session/status", "Say where a conversation's tokens are.", session.SessionParams, session.StatusResult)
DELETE = Method(
    "session/delete", "Remove all that is stored for a conversation.", session.SessionParams, session.DeleteResult
)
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

METHODS = {
    method.name: method
    for method in (
        PROCESS,
        PLAN,
        REPLAY,
        CONFIGURE,
        RECALL,
        STATUS,
        DELETE,
        SUMMARIZE,
        STORE_ATTACHMENT,
        PRICE_ATTACHMENT,
    )
}
