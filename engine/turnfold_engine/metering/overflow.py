"""Reads a provider's refusal: was the request too large, and by how much?"""

import re
from typing import Literal, NamedTuple

from turnfold_protocol.compact import Refusal

_THROTTLED = re.compile(r"rate.?limit|throttl|too many requests|per min|quota|please wait|overloaded", re.IGNORECASE)
_TOO_MANY_BYTES = re.compile(r"request_too_large|(?:entity|payload) too large", re.IGNORECASE)
_TOO_MANY_TOKENS = re.compile(
    r"(?:prompt|input) (?:is )?too long|context_length_exceeded|context_window_exceeded|exceed_context_size_error"
    r"|exceeds? (?:the )?(?:available |model's )?(?:maximum )?context|input token count.{0,40}exceeds"
    r"|maximum (?:context|prompt) length|greater than the context length|reduce the length of the messages",
    re.IGNORECASE,
)
_SIZES = [
    re.compile(pattern.replace("SENT", r"(?P<sent>\d{1,12})").replace("MOST", r"(?P<most>\d{1,12})"), re.DOTALL)
    for pattern in (
        r"SENT tokens > MOST",
        r"token count \(SENT\) exceeds\D{0,60}MOST",
        r"maximum context length is MOST tokens\D{0,80}SENT",
        r"n_prompt_tokens\D{0,4}SENT\D{0,4}n_ctx\D{0,4}MOST",
    )
]
_READ_CHARS = 10_000
_GUESSED_SHARE = 0.9


class Overflow(NamedTuple):
    share: float  # The provider will take at most this share of the refused view.
    cause: Literal["counted", "tokens", "bytes"]  # With `counted`, the error says by how many tokens.


def parse_overflow(refusal: Refusal) -> Overflow | None:
    """Throttling is ruled out first, because some providers call it too many tokens."""
    message = refusal.message[:_READ_CHARS]
    if refusal.status == 429 or _THROTTLED.search(message):
        return None
    if _TOO_MANY_TOKENS.search(message):
        sizes = next(filter(None, (pattern.search(message.replace(",", "")) for pattern in _SIZES)), None)
        if sizes and 0 < int(sizes["most"]) < int(sizes["sent"]):
            return Overflow(int(sizes["most"]) / int(sizes["sent"]), "counted")
        return Overflow(_GUESSED_SHARE, "tokens")
    if refusal.status == 413 or _TOO_MANY_BYTES.search(message):
        return Overflow(_GUESSED_SHARE, "bytes")
    return None
