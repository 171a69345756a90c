"""Spares a call the reading that was done before it: by a call that was cancelled, or by another server."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import msgspec

from turnfold_engine.base.parts import Json
from turnfold_engine.base.plan import Counts, Plan
from turnfold_engine.history.history import History
from turnfold_engine.history.message import Message, Reader, TextTokens

_decode_counts = msgspec.msgpack.Decoder(dict[bytes, TextTokens]).decode


class Unserved(NamedTuple):
    """Messages that were read for no view yet, by their bytes."""

    reader: Reader
    messages: Mapping[bytes, Message]


class CallReader:
    """Reads messages for one call. `check` is called before each message, and raises to stop the call."""

    def __init__(
        self, reader: Reader, unserved: Unserved | None, counted: Mapping[bytes, TextTokens], check: Callable[[], None]
    ) -> None:
        self._reader, self._counted, self._check = reader, counted, check
        self._messages = dict(unserved.messages) if unserved and unserved.reader == reader else {}

    def read(self, raw: bytes, native: Json) -> Message:
        self._check()
        if raw not in self._messages:
            self._messages[raw] = self._reader.read(raw, native, self._counted)
        return self._messages[raw]

    @property
    def so_far(self) -> Unserved:
        return Unserved(self._reader, self._messages)


def counts_of(history: History, basis: str) -> Counts:
    return Counts(basis, msgspec.msgpack.encode({each.digest: each.text_tokens for each in history.messages}))


def stored_counts(plans: Iterable[Plan], basis: str, held: History | None) -> dict[bytes, TextTokens]:
    """By the messages' digests. Only a plan that goes further than the held history is worth decoding."""
    length = len(held.messages) if held else 0
    counted: dict[bytes, TextTokens] = {}
    for plan in plans:
        if plan.length > length and plan.counts.basis == basis:
            counted |= _decode_counts(plan.counts.packed)
    return counted
