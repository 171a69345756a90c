"""Counts a long text from a sample of it, in a fraction of the time.

The start is counted whole, and the rest in windows that lie further apart as the text goes on. The same text always
has the same sample, and a text that grows keeps most of it.
"""

import re
from collections.abc import Callable
from string import ascii_letters, ascii_uppercase, digits, punctuation
from sys import maxsize

_SHORT = 320  # characters; a sample of less would save no time
# Each section has the byte at which it ends, and a stride: it has one window in every stretch of that many bytes.
_SECTIONS = ((4_000, 317), (16_000, 509), (maxsize, 1_201))
_GOLDEN_RATIO = 0.618
# A sample can be wrong either way, and too high is the safer. Tokens beyond those of ordinary text get a margin.
_DENSE_MARGIN = 0.15
_ORDINARY_TOKENS_PER_BYTE = 0.35

# A cut just after a word leaves the tokens on both sides as they were. In a very long word, it is after a character.
_WORD_END = rb"[^\w\x80-\xff]{0,24}+[\w\x80-\xff]{0,24}+[\x80-\xbf]{0,3}+"
_HEAD = re.compile(rb"(?s).{96}%b" % _WORD_END)
_WINDOW = re.compile(rb"(?s)%b(.{0,36}%b)" % (_WORD_END, _WORD_END))

# The more bits two kinds of character differ in, the more tokens start where they meet. Small letters have none set.
_KIND_BITS = {ascii_uppercase: 0b1, " \t": 0b10, punctuation: 0b110, digits: 0b1100, "\n": 0b10010}
_KINDS = bytes(sum(bits for members, bits in _KIND_BITS.items() if chr(byte) in members) for byte in range(256))
_BULK_OF_BYTE = 0.9
_BULK_OF_SPACE = 0.1
# So many letters and digits in a row are seldom a word. They are a hash, base64 or DNA, which take far more tokens.
_BLOB = b"a" * 16
_BULK_OF_BLOB = 22
_ALPHANUMERIC = bytes.maketrans((ascii_letters + digits).encode(), b"a" * 62)


def sampled(count: Callable[[bytes], float], text: str) -> float:
    """About what `count` would give for all the text, in UTF-8."""
    data = text.encode(errors="replace")
    if len(text) <= _SHORT or not (head := _HEAD.match(data)):
        return count(data)
    tokens, start = count(head[0]), head.end()
    for end, stride in _SECTIONS:
        if start >= len(data):
            break
        section, start = data[start:end], end
        sample = _sample(section, stride) if len(section) > _SHORT // 4 else section
        tokens += _with_margin(count(sample) * _bulk(section) / _bulk(sample), len(section))
    return tokens


def _with_margin(tokens: float, length: int) -> float:
    return tokens + _DENSE_MARGIN * max(0, tokens - _ORDINARY_TOKENS_PER_BYTE * length)


def _sample(data: bytes, stride: int) -> bytes:
    """Each window lies at another place in its stretch, so that they do not all fall on one column of a table."""
    shift, windows = int(stride * _GOLDEN_RATIO), []
    for number, start in enumerate(range(0, len(data), stride)):
        if window := _WINDOW.match(data, start + number * number * shift % stride):
            windows.append(window[1])
    return b"".join(windows)


def _bulk(data: bytes) -> float:
    """A quick measure that follows a text's tokens more closely than its length does."""
    kinds = int.from_bytes(data.translate(_KINDS))
    changes = (kinds ^ kinds >> 8).bit_count()
    spaces, blobs = data.count(b" "), data.translate(_ALPHANUMERIC).count(_BLOB)
    return changes + _BULK_OF_BYTE * (len(data) - spaces) + _BULK_OF_SPACE * spaces + _BULK_OF_BLOB * blobs
