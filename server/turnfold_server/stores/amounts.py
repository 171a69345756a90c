"""Ages and sizes as people write them. A bad one raises `ValueError`."""

import re
from datetime import timedelta

_AMOUNT = re.compile(r"(\d{1,6}(?:\.\d+)?|\d{1,15}) ?([a-z]*)", re.ASCII)
_SECONDS = {"s": 1, "min": 60, "h": 3_600, "d": 86_400, "w": 7 * 86_400}
_BYTES = {"": 1, "b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_LONGEST_SECONDS = 10**10


def age(text: str) -> timedelta:
    return timedelta(seconds=min(_amount(text, _SECONDS, "an age such as 30d, 2w, 12h or 90min"), _LONGEST_SECONDS))


def size(text: str) -> int:
    return _amount(text, _BYTES, "a size such as 500MB, 2GB or 1.5GiB")


def _amount(text: str, units: dict[str, int], expected: str) -> int:
    match = _AMOUNT.fullmatch(text.strip().lower())
    if not match or match[2] not in units:
        raise ValueError(f"expected {expected}, not {text[:40]!r}")
    return int(float(match[1]) * units[match[2]])
