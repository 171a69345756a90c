"""Numbers as people write them, in a flag or in the config file. A bad one raises `ValueError`."""

import re
from contextlib import suppress
from decimal import Decimal

_COUNT = re.compile(r"(\d{1,3}(?:[,_]\d{3})+|\d+(?:\.\d+(?=[km]))?)([km]?)", re.ASCII)
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}
_LARGEST_COUNT = 2**53
_LEAST_REQUEST = 1_000


def parse_count(text: str) -> int:
    """`128000`, `128,000`, `128k` or `1.5M`, and zero too."""
    match = _COUNT.fullmatch(text.strip().lower())
    count = Decimal(match[1].replace(",", "")) * _SCALES[match[2]] if match else None
    if count is None or count > _LARGEST_COUNT or count % 1:
        raise ValueError(f"expected a whole number such as 128000, 128,000 or 128k, not {text!r}")
    return int(count)


def parse_request_size(text: str) -> int:
    """`80` for `80k` would have all that can be pruned taken out of every request."""
    if (count := parse_count(text)) < _LEAST_REQUEST:
        raise ValueError(f"expected at least {_LEAST_REQUEST:,} tokens, such as 80k, not {text!r}")
    return count


def parse_share(text: str) -> float:
    with suppress(ValueError):
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 < share <= 1:
            return share
    raise ValueError(f"expected a share above 0 and up to 1, such as 0.35 or 35%, not {text!r}")
