"""The transcript: a file of the conversation's messages, each written once, for the agent to read and search."""

from collections import Counter
from collections.abc import Iterator

from turnfold_engine.base.hashing import DIGEST_BYTES, shared_messages, split_digests
from turnfold_engine.base.originals import Original
from turnfold_engine.serving import TranscriptUpdate, entry, original, part_label


def addition(update: TranscriptUpdate, index: bytes | None) -> tuple[Iterator[str], bytes]:
    """Takes the digests of the messages written so far. Gives the entries to append, and the digests after that."""
    history = update.history
    if index is None:  # A transcript from format version 1 has no index.
        index = history.digests[: update.known * DIGEST_BYTES]
    first = shared_messages(index, history.digests)
    written = Counter(split_digests(index[first * DIGEST_BYTES :]))
    added = []
    for at in range(first, update.wanted):
        if written.get(digest := history.messages[at].digest):
            written[digest] -= 1
        else:
            added.append(at)
    return _entries(update, added), index + b"".join(history.messages[at].digest for at in added)


def _entries(update: TranscriptUpdate, indexes: list[int]) -> Iterator[str]:
    history = update.history
    for index in indexes:
        for part in history.parts[history.starts[index] : history.starts[index + 1]]:
            if (shown := original(part)).text:
                yield entry(part_label(index, part), shown)
    for note in update.notes:  # A search of the transcript for a note's handle finds this.
        first, last = history.index_of(note.start), history.index_of(note.end - 1)
        yield entry(f"messages {first} to {last}, above", Original(note.handle, "range", ""))
