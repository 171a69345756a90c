"""The transcript: a file of the conversation's messages, each written once, for the agent to read and search."""

from collections import Counter
from typing import NamedTuple

from turnfold_engine.base.hashing import DIGEST_BYTES, shared_messages, split_digests
from turnfold_engine.base.plan import Note
from turnfold_engine.history.history import History
from turnfold_engine.model_text.recovery import range_entry
from turnfold_engine.plans.archive import entry, label, original


class TranscriptUpdate(NamedTuple):
    """The transcript must have the first `wanted` messages of a history, and the handles of some new notes."""

    history: History
    wanted: int
    notes: list[Note]
    known: int  # By the stored plan, it has this many. A transcript from format version 1 has no other index.

    def addition(self, index: bytes | None) -> tuple[str, bytes]:
        """Takes the digests of the messages written so far. Gives the text to append, and the digests after that."""
        history = self.history
        index = history.digests[: self.known * DIGEST_BYTES] if index is None else index
        first = shared_messages(index, history.digests)
        written = Counter(split_digests(index[first * DIGEST_BYTES :]))
        entries, added = [], []
        for at in range(first, self.wanted):
            if written[digest := history.messages[at].digest]:
                written[digest] -= 1
                continue
            added.append(digest)
            for position in range(history.starts[at], history.starts[at + 1]):
                if (part := original(history.parts[position])).text:
                    entries.append(entry(label(history, position), part))
        entries += [
            range_entry(history.index_of(note.start), history.index_of(note.end - 1), note.handle)
            for note in self.notes
        ]
        return "".join(entries), index + b"".join(added)
