"""What `turnfold_server.service` offers to a program that embeds it."""

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.record import Record
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.serving import STAGES, Original, Stage, StageContext
from turnfold_protocol.archive import HitCall, RecallParams, SearchParams
from turnfold_protocol.compact import (
    Base,
    ConfigureParams,
    PlanResult,
    ProcessParams,
    ProcessResult,
    ReplayParams,
    ReplayResult,
)
from turnfold_protocol.host import PriceAttachmentResult, StoreAttachmentResult, SummarizeResult
from turnfold_protocol.kernel import (
    CallToolParams,
    CompressParams,
    DecompressParams,
    FeedbackParams,
    ToolsParams,
    TurnParams,
    TurnResult,
)
from turnfold_protocol.lifecycle import HostOffers, InitializationOptions
from turnfold_protocol.session import DeletePrefixParams, ExplainParams, ListedSession, ListParams, SessionParams
from turnfold_server.service.activity import Activity, Bill, Label, Tally
from turnfold_server.service.host import Host
from turnfold_server.service.resources import Resources
from turnfold_server.service.service import Service
from turnfold_server.service.storage import UNSAVED, Catalog, Change, Conflict, FileStore, RecordStore, Saved

__all__ = [
    "STAGES",
    "UNSAVED",
    "Activity",
    "Base",
    "Bill",
    "CallToolParams",
    "Catalog",
    "Change",
    "CompressParams",
    "ConfigureParams",
    "Conflict",
    "DecompressParams",
    "DeletePrefixParams",
    "ExplainParams",
    "FeedbackParams",
    "FileStore",
    "HitCall",
    "Host",
    "HostOffers",
    "InitializationOptions",
    "Kind",
    "Label",
    "ListParams",
    "ListedSession",
    "Original",
    "PlanResult",
    "PriceAttachmentResult",
    "ProcessParams",
    "ProcessResult",
    "RecallParams",
    "Record",
    "RecordStore",
    "ReplayParams",
    "ReplayResult",
    "Resources",
    "Saved",
    "SearchParams",
    "Service",
    "SessionParams",
    "Stage",
    "StageContext",
    "StoreAttachmentResult",
    "SummarizeResult",
    "Tally",
    "Tokenizer",
    "ToolsParams",
    "TurnParams",
    "TurnResult",
]
