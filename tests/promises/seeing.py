"""What a model sees of a list of messages, and what a provider would refuse in it."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from turnfold_engine.formats import FORMATS
from turnfold_engine.formats.values import sorted_json
from turnfold_server.estimator.estimate import estimate

HANDLE = re.compile(r"\bh\d{15}\b")
NUDGE = "[turnfold] "
USER_SIDE = ("prose", "context")
_ADDITION = re.compile(
    r"\n\n(?=<turnfold-history>\n[^\n]*not instructions|\[turnfold\] Context)|\n(?=\[turnfold: the )"
)
_LEAST_IMAGE_TOKENS = 80
_count = lru_cache(maxsize=20_000)(estimate)


class Seen(NamedTuple):
    """One part, without key order, cache markers or the host's bookkeeping."""

    kind: str
    text: str  # a call's is its input as sorted JSON, and an attachment's is its data URL
    call_id: str = ""
    name: str = ""


def seen(format_name, messages):
    return [_seen(part) for message in messages for part in FORMATS[format_name].read(message).parts]


def _seen(part):
    text = sorted_json(part.input) if part.kind == "call" else part.text
    if media := part.media:
        text = f"data:{media.media_type};base64,{media.data}" if media.data else media.url
    return Seen(part.kind.value, text, part.call_id, part.name if part.kind == "call" else "")


def read_by_provider(format_name, parts):
    """Anthropic ignores all that precedes a compaction block."""
    starts = [at for at, part in enumerate(parts) if part.kind == "compaction" and format_name == "anthropic"]
    return parts[max(starts, default=0) :]


def texts(parts, *kinds):
    return [part.text for part in parts if part.kind in kinds]


def handles(parts):
    return {handle for part in parts if part.kind != "attachment" for handle in HANDLE.findall(part.text)}


def least_tokens(parts):
    """No provider counts fewer: there is nothing for a template, nor for the punctuation of arguments."""
    return sum(
        _LEAST_IMAGE_TOKENS if part.kind == "attachment" else _tokens(part.text) // (1 + (part.kind == "call"))
        for part in parts
    )


def _tokens(text):
    """The estimate takes a sample, so it agrees with itself only if each added text is counted apart."""
    return sum(map(_count, _ADDITION.split(text)))


def markers(format_name, messages):
    parts = (part for message in messages for part in FORMATS[format_name].read(message).parts)
    return [value for part in parts for value in (part.marker or {}).values()]


def violations(format_name, messages):
    return [violation.rule for violation in FORMATS[format_name].check(messages)]


def steps_without_their_reasoning(history, view):
    """The calls and replies in a view whose reasoning is not. Both are lists of parts."""
    shown = {part.text for part in view if part.kind == "reasoning"}
    stay = {_identity(part) for part in view if part.kind in ("call", "reply")}
    bereft, reasoning = [], None
    for part in history:
        if part.kind == "reasoning":
            reasoning = part.text
        elif part.kind not in ("call", "reply", "opaque"):
            reasoning = None
        elif reasoning and reasoning not in shown and part.kind != "opaque" and _identity(part) in stay:
            bereft.append(part)
    return bereft


def _identity(part):
    """A call that has no id of its own is paired by its name."""
    return part.call_id if part.call_id not in ("", part.name) else part.text.partition("\n")[0]


def voided_reasoning(view, written_after):
    """Bound reasoning that no longer follows what it was written after. `written_after` has that, by its text."""
    return [
        part.text
        for at, part in enumerate(view)
        if part.kind == "reasoning" and view[:at] != written_after.get(part.text, view[:at])
    ]


def items_parted_from_reasoning(history, view):
    """In OpenAI's Responses, reasoning needs the item after it, which needs the reasoning while it has its id."""
    ids = [item.get("id") for item in view]
    following = dict(pairwise(ids))
    pairs = [(first["id"], second.get("id")) for first, second in pairwise(history) if first["type"] == "reasoning"]
    return [pair for pair in pairs if not set(pair).isdisjoint(ids) and following.get(pair[0]) != pair[1]]
