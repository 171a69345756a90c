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


class SearchParams(Wire, kw_only=True, frozen=True):
    session_key: SessionKey
    query: Annotated[str, Meta(description="Words, identifiers or paths. It is text, never syntax.")]
    limit: Annotated[int, Meta(ge=1, le=1000)] = 10


class Hit(Wire, kw_only=True, frozen=True):
    handle: str
    snippet: str
    offset: Annotated[int, Meta(description="Where the snippet begins in the original.")]


class SearchResult(Wire, kw_only=True, frozen=True):
    hits: Annotated[list[Hit], Meta(description="The best first.")]
    warnings: list[Notice]
