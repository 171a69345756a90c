"""Unpaired surrogate escapes, which `JSON.stringify` writes and both msgspec and providers refuse."""

import re

# U+FFFD in a spelling that no encoder uses, so a message that is still raw bytes shows that it was mended.
_MENDED = rb"\uFfFd"
# An odd number of backslashes, then a pair or a half.
_ESCAPE = re.compile(
    rb"\\(?<!\\\\)(?:\\\\)*+(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)


def mend(document: bytes) -> bytes:
    """The same JSON, with each unpaired surrogate read as U+FFFD."""
    mended = None
    for escape in _ESCAPE.finditer(document):  # `sub` would hold an object for each match
        if escape[1]:
            mended = mended or bytearray(document)
            mended[escape.end() - len(_MENDED) : escape.end()] = _MENDED
    return bytes(mended) if mended else document


def was_mended(document: bytes) -> bool:
    return document.rfind(_MENDED) >= 0  # quicker than `in`
