"""Turnfold's methods, with no transport. Python code can embed it with its own stores and stages."""

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.record import Record
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.serving import STAGES, Original, Stage, StageContext
from turnfold_protocol.archive import RecallParams, SearchParams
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
from turnfold_protocol.session import ExplainParams, SessionParams
from turnfold_server.service.host import Host
from turnfold_server.service.resources import Resources
from turnfold_server.service.service import Service
from turnfold_server.service.storage import UNSAVED, Change, Conflict, FileStore, RecordStore, Saved

__all__ = [
    "STAGES",
    "UNSAVED",
    "Base",
    "CallToolParams",
    "Change",
    "CompressParams",
    "ConfigureParams",
    "Conflict",
    "DecompressParams",
    "ExplainParams",
    "FeedbackParams",
    "FileStore",
    "Host",
    "HostOffers",
    "InitializationOptions",
    "Kind",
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
    "Tokenizer",
    "ToolsParams",
    "TurnParams",
    "TurnResult",
]
