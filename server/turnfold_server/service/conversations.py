"""What the server keeps in memory about each conversation. Only `bypass_summaries` affects a view."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

import anyio

from turnfold_engine.base.record import Record
from turnfold_engine.serving import Reader, ViewCache
from turnfold_server.service.activity import NO_ACTIVITY, Tally
from turnfold_server.service.storage import UNSAVED, Saved

_MOST_CONVERSATIONS = 256
_MOST_BYTES = 128 * 2**20
_MOST_IDLE_SECONDS = 30 * 60


class Conversation:
    def __init__(self) -> None:
        self.lock = anyio.Lock(fast_acquire=True)  # Calls that change the record run in order.
        self.calls = 0
        self.used_at = 0.0
        self.configured = 0  # How many times `compact/configure` has been called.
        self.summary_waits: set[anyio.CancelScope] = set()
        self.summary_locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self.reset()

    def reset(self) -> None:
        """As if it were new, but for the calls under way."""
        self.bypass_summaries = False
        self.summary_failures = 0
        self.cool_until = 0.0
        self.activity = NO_ACTIVITY  # It waits here until something is stored for the conversation.
        self.unbilled = Tally()  # What summaries have cost and removed since the last view.
        self.first_prompt: str | None = None
        self.forget()

    def forget(self) -> None:
        # The saved record, and the same with changes not worth a write. They are one value, since threads read them.
        self.records: tuple[Saved, Record] = (UNSAVED, UNSAVED.record)
        self.cache = ViewCache()
        self.prices: tuple[Reader | None, dict[str, int | None]] = (None, {})

    def configure(self, bypass_summaries: bool) -> None:
        self.bypass_summaries = bypass_summaries
        self.configured += 1
        for wait in self.summary_waits if bypass_summaries else ():
            wait.cancel()


class Conversations:
    def __init__(self) -> None:
        self._held: OrderedDict[str, Conversation] = OrderedDict()

    def peek(self, key: str | None) -> Conversation:
        return self._held.get(key or "") or Conversation()

    def keys(self, prefix: str) -> list[str]:
        return [key for key in self._held if key.startswith(prefix)]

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
        """Evicts the least recently used first, and never the latest."""
        size, count = sum(held.cache.size_in_bytes for held in self._held.values()), len(self._held)
        for key, held in list(self._held.items())[:-1]:
            if size <= _MOST_BYTES and count <= _MOST_CONVERSATIONS and held.used_at >= idle_before:
                return
            if not held.calls:
                size, count = size - held.cache.size_in_bytes, count - 1
                held.forget()
                if not held.bypass_summaries:
                    del self._held[key]
