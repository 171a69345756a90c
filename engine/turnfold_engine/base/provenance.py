"""How a plan came to be. Only `session/explain` reads it, so it is in neither a plan's id nor its snapshot."""

from collections.abc import Sequence

import msgspec
from msgspec import Raw, Struct


class Entry(Struct, frozen=True, omit_defaults=True):
    """One plan that was made. Sizes are in the provider's count, and None is a fact that is not known."""

    number: int  # A conversation's plans are counted from 1.
    messages: int
    stages: dict[str, int | None] = {}  # The tokens that each saved.
    reason: str | None = None
    made_at: int | None = None  # In seconds since 1970.
    tokens_before: int | None = None
    tokens_after: int | None = None
    trigger: int | None = None


class Item(Struct, frozen=True, array_like=True, gc=False):
    """A part that lies in the range of a note, or that this plan or one before it edited."""

    position: int
    handle: str
    index: int | None = None
    kind: str | None = None
    tool: str | None = None
    stage: str | None = None  # The stage that made its edit.
    plan: int | None = None  # The number of the plan that made its edit.


unpacked = msgspec.msgpack.Decoder(Item).decode


class Provenance(Struct, frozen=True, omit_defaults=True):
    entries: tuple[Entry, ...] = ()  # The plans that this one builds on, oldest first, and then itself.
    packed_items: bytes = b""  # There are many and they are seldom read, so loading a record does not decode them.

    @classmethod
    def of(cls, entries: tuple[Entry, ...], items: Sequence[Item | Raw]) -> "Provenance":
        """`items` must be in the order of their positions."""
        return cls(entries, msgspec.msgpack.encode(items))

    @property
    def raw_items(self) -> list[Raw]:
        """Each is still packed, since the next plan takes over nearly all of them as they are."""
        return msgspec.msgpack.decode(self.packed_items, type=list[Raw]) if self.packed_items else []
