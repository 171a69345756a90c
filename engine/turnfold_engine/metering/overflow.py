"""Reads a provider's refusal: was the request too large, in what, and by how much?

Providers word this in dozens of ways, so it goes by the general form: the input is said to be in excess.
"""

import re
from typing import Literal, NamedTuple, TypeAlias

from turnfold_engine.base.data import Pattern, load
from turnfold_protocol.compact import Refusal

Unit: TypeAlias = Literal["tokens", "bytes", "images"]

_READ_CHARS = 4000
_GUESSED_SHARE = 0.9
_MOST_EXCESS = 50  # A number more than this many times the limit is no size, but an id or a time.
_LEAST_WINDOW = 2048  # A smaller number, with no size to compare it with, may be a status or a year.
_MANY_IMAGES = 20  # Above this many images, Anthropic allows only smaller ones.
_BYTES_IN = {"bytes": 1, "kb": 1000, "kib": 2**10, "mb": 10**6, "mib": 2**20}


_SAYS = load("overflow.toml", dict[str, Pattern])
_TAG = re.compile(r"</?[a-z][^<>]{0,100}>")

_NUMBER = re.compile(r"(?<![\w.-])\d{1,10}(?![\w-]|\.\d)")
_SUM = re.compile(r"\b(\d{1,10}) \+ (\d{1,10})\b")
_LIMITS = [_SAYS[name].pattern.replace("NUMBER", f"({_NUMBER.pattern})") for name in _SAYS if name.startswith("limit_")]
_BYTE_SIZE = re.compile(r"(?<![\d.])(\d{1,12}(?:\.\d{1,3})?) ?(bytes|[km]i?b)\b")


class Overflow(NamedTuple):
    unit: Unit
    limit: int | None = None  # The most that the provider takes, if it says.
    share: float = _GUESSED_SHARE  # It will take at most this share of the refused view's tokens.
    prompt: int | None = None  # Its count of the refused request, if it says.
    reply: int = 0  # What it counted against the limit for the reply, if it says.


def parse_overflow(refusal: Refusal) -> Overflow | None:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", refusal.message[:_READ_CHARS].lower().replace("_", " "))
    text = _TAG.sub(" ", text)  # In a proxy's page, the ">" before its status compares nothing.
    said = _wordings_in(text)
    is_known, is_413 = refusal.is_overflow or "plain_overflow" in said, refusal.status == 413 or "status_413" in said
    is_other = refusal.status == 429 or "rate" in said or ("other_error" in said and not is_known)
    if is_other and not refusal.is_overflow:
        return None
    # "Too many tokens" is about the input, unless the text names only the limit on the reply.
    about_input = "input" in said or ("token" in text and "reply_limit" not in said)
    said_of_reply = _SAYS["reply_size"].search(text)
    if "input" in said:
        said = _wordings_in(text := _SAYS["reply_limit"].sub("", text))
    if {"excess", "images"} <= said and "token" not in text and not _BYTE_SIZE.search(text):
        return Overflow("images", _image_limit(text))
    if (is_413 or {"excess", "bytes"} <= said) and not re.search("token|context", text):
        sizes = [int(float(amount) * _BYTES_IN[unit]) for amount, unit in _BYTE_SIZE.findall(text)]
        return Overflow("bytes", _limit(text) if ">" in text and not sizes else min(sizes, default=None))
    if not (is_known or is_413 or (about_input and {"excess", "length"} <= said)):
        return None
    return _token_overflow(text, int(said_of_reply[1]) if said_of_reply else 0)


def _wordings_in(text: str) -> set[str]:
    return {name for name, pattern in _SAYS.items() if pattern.search(text)}


def _token_overflow(text: str, reply: int) -> Overflow:
    limit = _limit(text)
    sums = {int(first) + int(second): int(second) for first, second in _SUM.findall(text)}
    numbers = [*map(int, _NUMBER.findall(text)), *sums]
    sent = max((number for number in numbers if limit and limit < number < _MOST_EXCESS * limit), default=None)
    if not (limit and sent):
        return Overflow("tokens", limit if limit and limit >= _LEAST_WINDOW else None)
    reply = reply or sums.get(sent, 0)
    reply = reply if reply < limit else 0  # No view could make room for a longer one.
    return Overflow("tokens", limit, limit / sent, sent - reply, reply)


def _image_limit(text: str) -> int | None:
    if "pdf pages" in text:  # A limit on pages does not say how many files may stay.
        return None
    return _MANY_IMAGES if "many-image" in text else _limit(text)


def _limit(text: str) -> int | None:
    return next((int(found[1]) or None for pattern in _LIMITS if (found := re.search(pattern, text))), None)
