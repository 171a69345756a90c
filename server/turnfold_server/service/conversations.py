"""What the server keeps in memory about each conversation. All of it but the live setting is only a cache."""

from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakValueDictionary

import anyio
from msgspec.structs import replace

from turnfold_engine.base.record import Record
from turnfold_engine.history.history import History
from turnfold_engine.history.message import Reader
from turnfold_engine.model_text.kernel_texts import Texts
from turnfold_engine.pruning.ladder.replay_or_plan import Served
from turnfold_protocol.compact import Base, ProcessParams
from turnfold_protocol.kernel import TurnParams
from turnfold_server.service.storage import UNSAVED, Saved

_REVISIONS = 4  # a retry or a side request can come between two calls that share a base
_MOST_CONVERSATIONS = 256
_MOST_BYTES = 128 * 2**20
_MOST_IDLE_SECONDS = 30 * 60


class Conversation:
    def __init__(self) -> None:
        self.lock = anyio.Lock(fast_acquire=True)  # calls that change the record run in order
        self.calls = 0
        self.used_at = 0.0
        self.bypass_summaries = False
        self.configured = 0  # how many times
        self.summary_waits: set[anyio.CancelScope] = set()
        self.summary_locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self.summary_failures = 0
        self.cool_until = 0.0
        self.forget()

    def forget(self) -> None:
        # The saved record, and the same with its plans in order of use. One value, since threads read it.
        self.records: tuple[Saved, Record] = (UNSAVED, UNSAVED.record)
        self.revisions: dict[str, Served] = {}
        self.last: Served | None = None
        self.last_ephemeral: Served | None = None
        self.last_params: ProcessParams | None = None  # that would give `last` again
        self.prices: tuple[Reader | None, dict[str, int | None]] = (None, {})

    def configure(self, bypass_summaries: bool) -> None:
        self.bypass_summaries = bypass_summaries
        self.configured += 1
        for wait in self.summary_waits if bypass_summaries else ():
            wait.cancel()

    def remember(self, served: Served, params: ProcessParams) -> None:
        name = str(served.revision)
        if params.ephemeral:
            self.last_ephemeral = served
        else:
            base = Base(revision=name, keep=len(served.history.messages))
            once = {"provider_reported_tokens": 0, "overflow_error": None, "force": False}
            self.last, self.last_params = served, replace(params, messages=[], base=base, **once)
        # However many side requests come, the last history stays, for the kernel's tools.
        kept: dict[str, Served] = {}
        for held in filter(None, [served, self.last, *self.revisions.values()]):
            if len(kept) < _REVISIONS:
                kept.setdefault(str(held.revision), held)
        self.revisions = kept

    def texts(self, given: dict[str, str] | None) -> Texts:
        """A call's own replacements, or else those of the last turn."""
        last = self.last_params
        return Texts(last.kernel.texts if given is None and isinstance(last, TurnParams) else given)

    def closest(self, raws: Sequence[bytes]) -> History | None:
        """The held history that seems to share most with these messages."""

        def shared(history: History) -> int:
            indexes = range(min(len(raws), len(history.messages)))
            return bisect_left(indexes, True, key=lambda index: raws[index] != history.messages[index].raw)

        return max((served.history for served in self.revisions.values()), key=shared, default=None)

    @property
    def bytes(self) -> int:
        return max((served.history.sizes[-1] for served in self.revisions.values()), default=0)


class Conversations:
    def __init__(self) -> None:
        self._held: OrderedDict[str, Conversation] = OrderedDict()

    def peek(self, key: str | None) -> Conversation:
        return self._held.get(key or "") or Conversation()

    @contextmanager
    def using(self, key: str) -> Iterator[Conversation]:
        conversation = self._held[key] = self.peek(key)
        self._held.move_to_end(key)
        conversation.calls += 1
        try:
            yield conversation
        finally:
            conversation.calls -= 1
            conversation.used_at = anyio.current_time()
            self._evict(conversation.used_at - _MOST_IDLE_SECONDS)

    def _evict(self, idle_before: float) -> None:
        """The least recently used go first, and the latest never."""
        size, count = sum(held.bytes for held in self._held.values()), len(self._held)
        for key, held in list(self._held.items())[:-1]:
            if size <= _MOST_BYTES and count <= _MOST_CONVERSATIONS and held.used_at >= idle_before:
                return
            if not held.calls:
                size, count = size - held.bytes, count - 1
                held.forget()
                if not held.bypass_summaries:
                    del self._held[key]
