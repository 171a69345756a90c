"""The `host/…` requests, which the server sends to a host that offers them."""

from typing import Annotated

from msgspec import Meta

from turnfold_protocol.base import Count, SessionKey, Wire


class SummarizeParams(Wire, kw_only=True, frozen=True):
    session_key: SessionKey
    key: Annotated[str, Meta(description="The same for the same job.")]
    prompt: str
    sections: Annotated[list[str], Meta(description="The heading lines that the text must have.")]
    max_chars: int


class SummarizeResult(Wire, kw_only=True, frozen=True):
    text: str | None = None


class AttachmentInfo(Wire, kw_only=True, frozen=True):
    id: Annotated[str, Meta(description="The same for the same bytes.")]
    media_type: str
    bytes: int
    width: int | None = None
    height: int | None = None
    name: str | None = None


class PriceAttachmentParams(AttachmentInfo, kw_only=True, frozen=True):
    session_key: SessionKey
    model: str | None = None


class PriceAttachmentResult(Wire, kw_only=True, frozen=True):
    tokens: Annotated[Count | None, Meta(description="Null is unknown.")] = None


class StoreAttachmentParams(AttachmentInfo, kw_only=True, frozen=True):
    session_key: SessionKey
    data: Annotated[str, Meta(description="The bytes, in base64.")]


class StoreAttachmentResult(Wire, kw_only=True, frozen=True):
    link: Annotated[str | None, Meta(description="Where the agent can open it. Null is failure.")] = None
