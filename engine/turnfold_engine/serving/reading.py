"""Spares a call the reading that was done before it: by a call that was cancelled, or by another server."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import msgspec

from turnfold_engine.base.hashing import digest_of
from turnfold_engine.base.parts import Json
from turnfold_engine.base.plan import Counts, Plan
from turnfold_engine.history.history import History
from turnfold_engine.history.message import Message, Reader, TextTokens
from turnfold_engine.plans.sizes import own_count, shown_parts

_decode_counts = msgspec.msgpack.Decoder(dict[bytes, TextTokens]).decode


class Unserved(NamedTuple):
    """Messages that were read for no view yet."""

    reader: Reader
    messages: list[Message]


class CallReader:
    """Reads messages for one call. `check` is called before each message, and raises to stop the call."""

    def __init__(
        self, reader: Reader, unserved: Unserved | None, counted: Mapping[bytes, TextTokens], check: Callable[[], None]
    ) -> None:
        self._reader, self._counted, self._check = reader, counted, check
        self._known = {each.raw: each for each in unserved.messages} if unserved and unserved.reader == reader else {}
        self.so_far = Unserved(reader, list(self._known.values()))

    def read(self, raw: bytes, native: Json) -> Message:
        self._check()
        if not self._known or not (message := self._known.get(raw)):  # Even an empty dict would hash it.
            self.so_far.messages.append(message := self._reader.read(raw, native, self._counted))
        return message


def counts_of(history: History, plan: Plan, basis: str) -> Counts:
    edited = [plan.edits[at].text for at, _ in shown_parts(history, plan.edits) if at in plan.edits]
    own = {digest_of(text): (own_count(history, text),) for text in edited + [note.text for note in plan.notes]}
    return Counts(basis, msgspec.msgpack.encode({each.digest: each.text_tokens for each in history.messages} | own))


def stored_counts(plans: Iterable[Plan], basis: str, held: History | None) -> dict[bytes, TextTokens]:
    """By digest. Only a plan that goes further than the held history is worth decoding."""
    length = len(held.messages) if held else 0
    counted: dict[bytes, TextTokens] = {}
    for plan in plans:
        if plan.length > length and plan.counts.basis == basis:
            counted |= _decode_counts(plan.counts.packed)
    return counted
