"""Counts and hashes a request's prefix: the system prompt and tool definitions that go before its messages."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from turnfold_engine.base.hashing import digest_of
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.history.message import PART_TOKENS
from turnfold_protocol.compact import PolicyParams

_CACHE_MARKERS = ("cache_control", "cacheControl", "cachePoint", "prompt_cache_breakpoint", "providerOptions")
_TEXT_HOLDERS = ("text", "content", "parts")  # A block, a system message and Gemini's `Content` keep text in these.
_REMEMBERED = 64  # A host sends the same prompt and tools on every step, so each is measured once.


class Prefix(NamedTuple):
    tokens: int = 0
    key: str | None = None  # None when the request gave neither `system` nor `tools`.


def prefix_of(params: PolicyParams, tokenizer: Tokenizer) -> Prefix:
    if params.system is None and params.tools is None:
        return Prefix()
    system_tokens, system_digest = _measure(msgspec.json.encode(params.system), tokenizer)
    tool_tokens, tool_digest = _measure(msgspec.json.encode(params.tools), tokenizer)
    return Prefix(system_tokens + tool_tokens, digest_of((system_digest, tool_digest)).hex())


@lru_cache(maxsize=_REMEMBERED)
def _measure(document: bytes, tokenizer: Tokenizer) -> tuple[int, bytes]:
    texts = _texts(msgspec.json.decode(document))
    return sum(PART_TOKENS + tokenizer.count(text) for text in texts), digest_of(texts)


def read_only_hints(tools: Any) -> dict[str, bool]:
    """MCP's `readOnlyHint`, by tool name, for each definition that has one."""
    hints = {}
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict) and isinstance(notes := tool.get("annotations"), dict):
            named = tool["function"] if isinstance(tool.get("function"), dict) else tool
            if isinstance(notes.get("readOnlyHint"), bool):
                hints[str(named.get("name"))] = notes["readOnlyHint"]
    return hints


def _texts(value: Any) -> list[str]:
    """What the model is shown: each block's text, and each tool's definition as JSON with sorted keys.

    A string and a block of the same text are equal, since a host must turn one into the other to mark it.
    """
    if isinstance(value, list):
        return [text for entry in value for text in _texts(entry)]
    if isinstance(value, dict):
        if value.get("defer_loading"):
            return []  # A deferred tool enters the context as a search's result, never in the prefix.
        value = _unmarked(value)
        for name in _TEXT_HOLDERS:
            if isinstance(value.get(name), str | list):
                return _texts(value[name])
        if isinstance(value.get("function"), dict):
            value["function"] = _unmarked(value["function"])
    if not value:
        return []
    return [value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()]


def _unmarked(entry: dict[str, Any]) -> dict[str, Any]:
    """It goes no deeper, because a tool's schema may have a property with a marker's name."""
    return {name: value for name, value in entry.items() if name not in _CACHE_MARKERS and value is not None}
