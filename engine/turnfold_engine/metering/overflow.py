"""Reads a provider's refusal: was the request too large, in what, and by how much?

Providers word this in dozens of ways, so it goes by the general form: the input is said to be in excess.
"""

import re
from typing import Literal, NamedTuple, TypeAlias

from turnfold_protocol.compact import Refusal

Unit: TypeAlias = Literal["tokens", "bytes", "images"]

_READ_CHARS = 4000
_GUESSED_SHARE = 0.9
_MOST_EXCESS = 50  # A number more than this many times the limit is no size, but an id or a time.
_LEAST_WINDOW = 2048  # A smaller number, with no size to compare it with, may be a status or a year.
_MANY_IMAGES = 20  # Above this many images, Anthropic allows only smaller ones.
_BYTES_IN = {"bytes": 1, "kb": 1000, "kib": 2**10, "mb": 10**6, "mib": 2**20}

# These read like an overflow, but a shorter history would not help.
_OTHER_ERROR = re.compile(
    r"rate.?limit|throttl|too many requests|quota|please wait|overloaded|deadline|timed? ?out"
    r"|daily|weekly|monthly|concurren|credit|billing|spend|(?<!token )budget"
    r"|api key|your (?:team|account)|be cached|minimum token|stop sequence"
    r"|\btools?[.\[]|\]\.(?:call |function\.)?(?:id|name)\b|cache key|(?<!total )image (?:exceeds|is too|size|file)"
)
_RATE = re.compile(r"per (?:min|hour|day)")
# Unless a rate is named, these are overflows even beside such words, which a proxy or a dump of the headers may add.
_PLAIN_OVERFLOW = re.compile(
    r"(?:prompt|input) (?:is )?too long|context ?(?:length|window) ?exceeded|exceeds the context|maximum context length"
    r"|max tokens must be at least 1, got (?:0|-)"  # A server that gives the reply what is left of the window.
)
_REPLY_LIMIT = re.compile(r"\bmax(?:imum)? ?(?:(?:new|output|completion) ?)?tokens\b|\b(?:output|completion) tokens")
_EXCESS = re.compile(
    r"too (?:long|large|big|many|much)|exceed|(?:longer|greater|larger|more) than|overflow|\bup to\b|at most|must be <"
    r"|(?:max|maximum) ?(?:context|prompt|input|model|sequence|length|of \d)|(?:reduce|shorten) the|range of"
    r"|\d\)? \w{0,10} ?>=? ?[\dn]|(?:less|fewer) than \d|(?:limit|context size) is \d"
    r"|\bonly (?:\w{1,10} )?(?:\d{3}|\d+ (?:images|media))"
    r"|(?:over|beyond|above) the|not fit|out of room|(?:limit|length|window|context) (?:reached|is only|is full)"
    r"|超|[过太]长|초과"
)
_INPUT = re.compile(
    r"prompt|input|context|\bn ctx|messages|conversation|history|sequence|tokens in request|输入|上下文|对话|入力|입력"
)
_LENGTH = re.compile(r"token|context|length|\blong|window|too large|too big|\bn ctx|长|トークン|토큰")
_IMAGES = re.compile(r"\bimages\b|\bmedia\b|many-image|image(?:\(s\)| count| blocks)|pdf pages")
_BYTES = re.compile(
    r"\bbytes\b|\d ?[km]i?b\b|payload|entity|\bbody\b|(?:request|content) (?:size|(?:is )?too large)|message larger"
)
_STATUS_413 = re.compile(r"\W{0,60}(?:[a-z ]{0,30}(?:error|status|code|http)\W{1,3})?413\b")
_TAG = re.compile(r"</?[a-z][^<>]{0,100}>")

_NUMBER = re.compile(r"(?<![\w.-])\d{1,10}(?![\w-]|\.\d)")
_SUM = re.compile(r"\b(\d{1,10}) \+ (\d{1,10})\b")
_REPLY = re.compile(r"\b(\d{1,10}) (?:tokens )?(?:(?:in|for) the (?:completion|output)|(?:output|completion) tokens)")
_LIMITS = [
    re.compile(pattern.replace("NUMBER", f"({_NUMBER.pattern})"))
    for pattern in (
        r'(?:>|<=|\bn ctx"?:?) ?\(?NUMBER',
        r"NUMBER (?:tokens? )?max",
        r"(?:limit|\bmax|context (?:length|window|size)|up to|at most|(?:more|less) than|exceeds?|\bonly)"
        r"(?:(?! by )\D){0,45}NUMBER",
    )
]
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
    is_known = refusal.is_overflow or _PLAIN_OVERFLOW.search(text)
    is_other = refusal.status == 429 or _RATE.search(text) or (_OTHER_ERROR.search(text) and not is_known)
    is_413 = refusal.status == 413 or _STATUS_413.match(text)
    if is_other and not refusal.is_overflow:
        return None
    # "Too many tokens" is about the input, unless the text names only the limit on the reply.
    about_input = _INPUT.search(text) or ("token" in text and not _REPLY_LIMIT.search(text))
    said_of_reply = _REPLY.search(text)
    text = _REPLY_LIMIT.sub("", text) if _INPUT.search(text) else text
    in_excess = _EXCESS.search(text)
    if in_excess and _IMAGES.search(text) and "token" not in text and not _BYTE_SIZE.search(text):
        return Overflow("images", _image_limit(text))
    if (is_413 or (in_excess and _BYTES.search(text))) and not re.search("token|context", text):
        sizes = [int(float(amount) * _BYTES_IN[unit]) for amount, unit in _BYTE_SIZE.findall(text)]
        return Overflow("bytes", _limit(text) if ">" in text and not sizes else min(sizes, default=None))
    if not (is_known or is_413 or (in_excess and about_input and _LENGTH.search(text))):
        return None
    return _token_overflow(text, int(said_of_reply[1]) if said_of_reply else 0)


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
    return next((int(found[1]) or None for pattern in _LIMITS if (found := pattern.search(text))), None)
