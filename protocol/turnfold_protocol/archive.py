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


class HitCall(Wire, kw_only=True, frozen=True):
    """A tool call whose input or result a hit is."""

    tool: str
    target: Annotated[str, Meta(description="The start of its file, command or query.")]
    input: Annotated[str | None, Meta(description="Its handle, if it has been archived.")] = None
    result: Annotated[str | None, Meta(description="Its handle, if it has been archived.")] = None


class Hit(Wire, kw_only=True, frozen=True):
    handle: str
    snippet: Annotated[str, Meta(description="The line or the record that matches.")]
    offset: Annotated[int, Meta(description="Where the snippet begins in the original.")]
    speaker: Annotated[str | None, Meta(description="For a text of no tool: `user`, `assistant` or `host`.")] = None
    calls: Annotated[tuple[HitCall, ...], Meta(description="Equal texts share a handle, so there may be several.")] = ()
    more_calls: Annotated[int, Meta(description="How many are not listed.")] = 0


class SearchResult(Wire, kw_only=True, frozen=True):
    hits: Annotated[list[Hit], Meta(description="The best first.")]
    warnings: list[Notice]
    more: Annotated[bool, Meta(description="There are more hits than `limit`.")] = False
