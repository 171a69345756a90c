"""Reads the size of a prompt from a provider's or a framework's usage object.

They differ in one way that matters: some count cached tokens in their input, and others beside it.
"""

from typing import Any

from turnfold_engine.base.data import load
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import ProcessParams

_FIELDS = load("usage.toml", dict[str, list[str]])
_MOST_TOKENS = 2**53


def reported_tokens(params: ProcessParams) -> tuple[int, list[Notice]]:
    """The prompt's size as the host reports it, or zero if that is unknown, and any warning about it."""
    if params.provider_reported_tokens or params.usage is None:
        return params.provider_reported_tokens, []
    fields = _one_request(_normalized(params.usage))
    if any(_normalized(fields.get("servertooluse")).values()):
        return 0, []  # Anthropic ran its own tools, and counted the prompt again after each.
    if (requests := _count(fields, "requests") or 0) > 1:
        problem = f"`usage` is the sum of {requests} requests. Give that of the last one."
    elif (tokens := _prompt_tokens(fields)) is None:
        problem = (
            "`usage` has no count of input tokens that Turnfold knows, such as `input_tokens` or `prompt_tokens`. "
            "Give the response's usage object itself, or the prompt's size as `providerReportedTokens`."
        )
    else:
        return tokens, []
    return 0, [Notice(code="usage-ignored", message=problem)]


def _one_request(fields: dict[str, Any]) -> dict[str, Any]:
    """Where a sum lists its parts, the part whose prompt was the host's last view."""
    match fields:
        case {"requestusageentries": [*_, last]}:  # the requests of a run, in the OpenAI Agents SDK
            return _normalized(last)
        case {"iterations": [first, *_]}:  # Anthropic's later passes also read what its own tools returned
            return _normalized(first)
    return fields


def _prompt_tokens(fields: dict[str, Any]) -> int | None:
    if (whole := _count(fields, *_FIELDS["whole_prompt"])) is not None:
        return whole
    if (given := _count(fields, *_FIELDS["input"])) is None:
        return None
    cached = sum(_count(fields, name) or 0 for name in _FIELDS["cached"])
    output = _count(fields, "outputtokens", "output") or 0
    seems_whole = fields.keys() & _FIELDS["breakdowns"] or _count(fields, "totaltokens") == given + output
    return given if seems_whole and cached <= given else given + cached


def _count(fields: dict[str, Any], *paths: str) -> int | None:
    """The first of these fields that holds a count. A dot in a path goes one level down."""
    for path in paths:
        outer, _, inner = path.partition(".")
        value = _normalized(fields.get(outer)).get(inner) if inner else fields.get(outer)
        if type(value) in (int, float) and value is not None and 0 <= value <= _MOST_TOKENS:
            return int(value)
    return None


def _normalized(value: Any) -> dict[str, Any]:
    """An object's fields that are not null, with names in lower case and without underscores."""
    if not isinstance(value, dict):
        return {}
    return {name.replace("_", "").lower(): inner for name, inner in value.items() if inner is not None}
