"""A Python client for the Turnfold server."""

from turnfold.asynchronous import AsyncClient, AsyncSession
from turnfold.cancellation import Cancellation
from turnfold.client import Client
from turnfold.connection import Connection
from turnfold.errors import ServerUnavailableError
from turnfold.results import Preview, Progress, Replay, TurnView, View
from turnfold.session import Session
from turnfold_protocol.compact import Refusal
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.host import PriceAttachmentParams, StoreAttachmentParams, SummarizeParams
from turnfold_protocol.kernel import CompressRange, HostState, KernelSettings, Stamps
from turnfold_protocol.settings import Attachments, Convention, ModelRule, Pin, Reasoning

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Attachments",
    "Cancellation",
    "Client",
    "CompressRange",
    "Connection",
    "Convention",
    "ErrorCode",
    "HostState",
    "KernelSettings",
    "ModelRule",
    "Pin",
    "Preview",
    "PriceAttachmentParams",
    "Progress",
    "Reasoning",
    "Refusal",
    "Replay",
    "ServerUnavailableError",
    "Session",
    "Stamps",
    "StoreAttachmentParams",
    "SummarizeParams",
    "TurnView",
    "TurnfoldError",
    "View",
]
