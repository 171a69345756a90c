"""The `archive/…` methods."""

from typing import Annotated

from msgspec import Meta

from turnfold_protocol.base import Count, Notice, Positive, SessionKey, Wire


class RecallParams(Wire, kw_only=True, frozen=True):
    session_key: SessionKey
    handle: str
    offset: Annotated[Count, Meta(description="In characters (code points).")] = 0
    limit: Annotated[Positive | None, Meta(description="In characters. Default: all the rest.")] = None


class RecallResult(Wire, kw_only=True, frozen=True):
    text: str
    warnings: list[Notice]
    next_offset: Annotated[int | None, Meta(description="Present when there is more.")] = None
