"""The client's copy of what the server holds, so that only changes travel, in both directions."""

import operator
import threading
from collections.abc import Sequence
from itertools import compress, count
from typing import Any, NamedTuple

import msgspec

from turnfold.values import frozen
from turnfold_protocol.compact import Delta, ReplayResult, ViewResult

_decode = msgspec.json.Decoder().decode
_extending = threading.Lock()


class Sent(NamedTuple):
    """A history as it was sent. A longer one may share the list, whose first `length` items never change."""

    copies: list[Any]
    length: int

    def shared_with(self, history: Sequence[Any], *, append_only: bool) -> int:
        """How many messages at the start of `history` are as they were."""
        last = self.length - 1
        if append_only and 0 <= last < len(history) and self.copies[last] == history[last]:
            return self.length
        changed = compress(count(), map(operator.ne, self.copies, history))
        return min(next(changed, self.length), self.length, len(history))

    def followed_by(self, keep: int, history: Sequence[Any]) -> "Sent":
        new = [frozen(message) for message in history[keep:]]
        with _extending:
            copies = self.copies if len(self.copies) == keep else self.copies[:keep]
            copies += new
        return Sent(copies, keep + len(new))

    def since(self, keep: int) -> list[Any]:
        return self.copies[keep : self.length]


class Edited:
    """A message that the server wrote. If the host changes it in one view, the next view gets a fresh copy."""

    __slots__ = ("_copy", "_message", "_raw")

    def __init__(self, raw: bytes) -> None:
        self._raw, self._message = raw, _decode(raw)
        self._copy = frozen(self._message)

    def intact(self) -> Any:
        if self._copy != self._message:  # far quicker than decoding it for each view
            self._message = _decode(self._raw)
            self._copy = frozen(self._message)
        return self._message


class Shown(NamedTuple):
    """A view: for each message, its index in the history, or else what the server wrote."""

    sources: list[int | Edited]
    origins: list[int | None]

    def after(self, delta: Delta) -> "Shown":
        pairs = zip(delta.messages, delta.origins, strict=True)
        new = [Edited(bytes(raw)) if origin is None else origin for raw, origin in pairs]
        return Shown(self.sources[: delta.keep] + new, self.origins[: delta.keep] + delta.origins)

    def extended(self, old_length: int, unchanged: int, length: int) -> "Shown | None":
        """For a later history, whose first messages are `unchanged`. The view's unedited end is taken afresh."""
        end, covered = len(self.origins), old_length
        while end and self.origins[end - 1] == covered - 1:
            end, covered = end - 1, covered - 1
        if not 0 < covered <= unchanged:
            return None
        new = range(covered, length)
        return Shown([*self.sources[:end], *new], [*self.origins[:end], *new])

    def messages(self, history: Sequence[Any]) -> list[Any]:
        return [history[source] if isinstance(source, int) else source.intact() for source in self.sources]


def delta_of(result: ViewResult | ReplayResult) -> Delta:
    """A whole view is a delta that keeps nothing."""
    if isinstance(result, ViewResult) and result.delta:
        return result.delta
    return Delta(keep=0, messages=result.messages or [], origins=result.origins or [])
