"""The transcript: a file of the conversation's messages, each written once, for the agent to read and search."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from turnfold_engine.base.hashing import DIGEST_BYTES, shared_messages, split_digests
from turnfold_engine.base.plan import Note
from turnfold_engine.history.history import History
from turnfold_engine.model_text.recovery import range_entry
from turnfold_engine.model_text.wording import part_label
from turnfold_engine.plans.archive import entry, original


class TranscriptUpdate(NamedTuple):
    """The transcript must have the first `wanted` messages of a history, and the handles of some new notes."""

    history: History
    wanted: int
    notes: list[Note]
    known: int  # By the stored plan, it has this many. A transcript from format version 1 has no other index.

    def addition(self, index: bytes | None) -> tuple[Iterator[str], bytes]:
        """Takes the digests of the messages written so far. Gives the entries to append, and the digests after that."""
        history = self.history
        index = history.digests[: self.known * DIGEST_BYTES] if index is None else index
        first = shared_messages(index, history.digests)
        written = Counter(split_digests(index[first * DIGEST_BYTES :]))
        added = []
        for at in range(first, self.wanted):
            if written.get(digest := history.messages[at].digest):
                written[digest] -= 1
            else:
                added.append(at)
        return self._entries(added), index + b"".join(history.messages[at].digest for at in added)

    def _entries(self, indexes: list[int]) -> Iterator[str]:
        history = self.history
        for index in indexes:
            for part in history.parts[history.starts[index] : history.starts[index + 1]]:
                if (shown := original(part)).text:
                    yield entry(part_label(index, part), shown)
        for note in self.notes:
            yield range_entry(history.index_of(note.start), history.index_of(note.end - 1), note.handle)
