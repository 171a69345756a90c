"""Finds the messages that two histories share, even after a change near the start. Each is given as its digests."""

from bisect import insort
from collections import Counter
from typing import NamedTuple

from turnfold_engine.base.hashing import DIGEST_BYTES, shared_messages, split_digests


class Stretch(NamedTuple):
    """Consecutive messages that both histories have."""

    old: int  # The index of the first in the old history.
    new: int
    length: int


def shared_stretches(old: bytes, new: bytes) -> list[Stretch]:
    """The stretches are in the same order in both histories.

    Each but the common prefix grows from a message that occurs once in the rest of each history, as in a patience diff,
    so that a repeated "go on" ties nothing together. Where stretches cross, the longer is kept.
    """
    prefix = shared_messages(old, new)
    kept = [Stretch(0, 0, prefix)] if prefix else []
    if prefix * DIGEST_BYTES == min(len(old), len(new)):
        return kept
    olds, news = split_digests(old[prefix * DIGEST_BYTES :]), split_digests(new[prefix * DIGEST_BYTES :])
    in_old, in_new = Counter(olds), Counter(news)
    anchors = {digest: at for at, digest in enumerate(news) if in_new[digest] == in_old[digest] == 1}

    found, done = [], 0
    for at, digest in enumerate(olds):
        if at >= done and digest in anchors:
            first, offset = at, anchors[digest] - at
            while first > max(done, -offset) and olds[first - 1] == news[first - 1 + offset]:
                first -= 1
            done = at + 1
            while done < min(len(olds), len(news) - offset) and olds[done] == news[done + offset]:
                done += 1
            found.append(Stretch(prefix + first, prefix + first + offset, done - first))
    for stretch in sorted(found, key=lambda each: -each.length):
        pairs = (sorted((stretch, other)) for other in kept)
        if all(first.new + first.length <= second.new for first, second in pairs):
            insort(kept, stretch)
    return kept
