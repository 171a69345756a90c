"""The pieces that every format is read into."""

from enum import StrEnum
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr

from turnfold_engine.base.hashing import as_handle, digest, digest_of

Json: TypeAlias = dict[str, Any]
Path: TypeAlias = tuple[str | int, ...]
Role: TypeAlias = Literal["system", "user", "model", "tool"]
Marker: TypeAlias = dict[tuple[str, ...], Any]  # a cache marker: the path and value of each field that spells it
Outcome: TypeAlias = Literal["succeeded", "failed", "unstated"]


class Kind(StrEnum):
    SYSTEM = "system"
    PROSE = "prose"  # what the user wrote
    CONTEXT = "context"  # user-side text that the host wrote, such as its own summary
    REPLY = "reply"  # what the model wrote
    REASONING = "reasoning"
    CALL = "call"
    RESULT = "result"
    ATTACHMENT = "attachment"
    COMPACTION = "compaction"  # the provider's own summary, which must come back as it is
    OPAQUE = "opaque"  # anything else that reaches the model


class Media(Struct, frozen=True):
    """An image or a file, inline or by reference."""

    media_type: str  # "image/*" or "application/octet-stream" where the message does not say
    data: str | None = None  # base64
    url: str | None = None  # or a provider's file id
    name: str | None = None
    detail: str | None = None  # the resolution asked for, which changes the price

    @property
    def as_url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}" if self.data else self.url or ""


class Citation(NamedTuple):
    """A reply's reference to the n-th source of a series in the whole request."""

    series: str  # "document", "search_result", or the URL of a page that the provider found
    number: int


class _Remembering:
    """Room for what is worked out once from a part's fields. A `cached_property` would cost each part a dict."""

    __slots__ = ("known_handle",)


class Part(_Remembering, Struct, frozen=True, gc=False):
    """One piece of a message. Host bookkeeping that the model never sees is not read into a part."""

    kind: Kind
    path: Path  # where it sits in the native message; empty for the message itself
    text: str = ""  # for a call, its input as sent or as JSON; for an opaque part, its JSON
    call_id: str = ""  # on a call, its result, their attachments, and opaque parts that pair by id
    name: str = ""
    input: Any = None
    outcome: Outcome = "unstated"  # what a result's fields say of it, whatever its text says
    error_flag: bool = False  # the result is marked as an error in its format's usual way
    fixed: bool = False  # it cannot be rewritten, only removed with its step's calls
    nested: bool = False  # an attachment inside the result that precedes it
    media: Media | None = None
    marker: Marker | None = None

    # These say what it costs, where its text does not.
    unseen: bool = False  # it is sent, but the model never reads it
    transient: bool = False  # a system text that the model reads only until it has answered
    hides_past: bool = False  # a compaction before which the provider reads nothing
    ciphertext: int = 0  # the characters of encrypted content that the provider opens for the model
    embedded: tuple[Media, ...] = ()  # images and files inside it that are not parts of their own
    beside: str = ""  # the JSON of fields elsewhere in the message, which are sent with it and leave with it

    is_report: bool = False  # an opaque part in which a subagent reports, which is no request

    # These say what it is tied to.
    hosted: bool = False  # a call that the provider runs, or its result
    pending: bool = False  # a call or result after which the model goes on, while a result is still to come
    lasting: bool = False  # it changes the request's tools or settings from here on
    item_id: str = ""  # the id by which other parts may refer to it, if it is not a call
    refers_to: tuple[str, ...] = ()  # ids of calls and items that it is invalid without
    loads: tuple[str, ...] = ()  # names of the tools whose definitions it brings
    sources: tuple[str, ...] = ()  # the series of each citable source in it
    citations: tuple[Citation, ...] = ()

    # Stored plans find a message by a digest of its parts. This holds an earlier reading that the digest must keep.
    hashed_as: "Part | None" = None

    @property
    def handle(self) -> str:
        """Its name in the archive. It is a hash of the content, so it means the same on every branch."""
        if not (handle := getattr(self, "known_handle", "")):
            force_setattr(self, "known_handle", handle := self._hashed_content())
        return handle

    def _hashed_content(self) -> str:
        if self.kind is Kind.CALL and not isinstance(self.input, str):
            # A host may reorder or reformat a call's JSON arguments, which must not change their handle.
            return as_handle(digest_of(("input", msgspec.json.encode(self.input, order="sorted"))))
        return as_handle(digest((self.media.as_url if self.media else self.text).encode()))

    @property
    def embedded_parts(self) -> "tuple[Part, ...]":
        """Its text leaves out the files inside it and the fields beside it, so each is archived with its own handle."""
        if not (self.embedded or self.beside):
            return ()
        files = (Part(Kind.ATTACHMENT, self.path, call_id=self.call_id, media=media) for media in self.embedded)
        return (*files, Part(Kind.OPAQUE, self.path, self.beside)) if self.beside else tuple(files)


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def strings(value: Any) -> list[str]:
    """Every key and scalar of a JSON value, in key order. This is what a model reads, without the punctuation."""
    found, waiting = [], [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            found.append(node)
        elif isinstance(node, dict):
            for key in sorted(node, reverse=True):
                waiting += node[key], key
        elif isinstance(node, list):
            waiting += reversed(node)
        elif node is not None:
            found.append(str(node))
    return found
