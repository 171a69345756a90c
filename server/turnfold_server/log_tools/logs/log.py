"""A saved conversation, and how its message format is recognised."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Json, Kind
from turnfold_engine.formats import FORMATS
from turnfold_protocol.base import Notice
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.log_tools.logs.records import Record, Unreadable

HOSTS = "Claude Code, Codex, Gemini CLI, mini-swe-agent, OpenCode or pi"
_UNKNOWN = f"not a conversation that Turnfold can read: expected a list of messages, a request body or a log of {HOSTS}"
# Several formats read plain text equally well. Fields that the model never sees may still give one away.
_FORMAT_BY_FIELD = {"stopReason": "pi", "providerOptions": "ai-sdk", "type": "openai-responses"}
# `openai-chat` reads these blocks too, as some frameworks send them, but they belong to these formats first.
_FORMAT_BY_BLOCK = {"thinking": "anthropic", "redacted_thinking": "anthropic", "reasoning": "ai-sdk"}


class Usage(NamedTuple):
    """The provider's count of one request."""

    messages: int  # how many of the log's first messages were sent
    tokens: int
    cached: int = 0  # how many of them the cache had


class Compaction(NamedTuple):
    """From this point on, the host sent something other than the log's messages."""

    messages: int  # how many came before it
    summary: str | None = ""  # empty if the log does not have it, and None if the host only cleared old output


@dataclass(frozen=True)
class Log:
    source: str  # the kind of file, in words
    format: str
    messages: list[Json]
    warnings: list[str] = field(default_factory=list)
    model: str | None = None  # the latest one used
    body: Json | None = None  # the whole request, if the file was one
    body_key: str | None = None  # the key in `body` that holds the messages
    billed: list[Usage] = field(default_factory=list)  # oldest first
    compactions: list[Compaction] = field(default_factory=list)
    has_hour_cache: bool = False  # whether the host paid for Claude's longer cache
    times: dict[int, float] = field(default_factory=dict)  # Unix times, by the index of the message
    records: list[Record] = field(default_factory=list, repr=False, compare=False)  # for `write_log`

    @property
    def notices(self) -> list[Notice]:
        return [Notice(code="log-damaged", message=mask(message)) for message in self.warnings]

    @property
    def usage(self) -> list[Usage]:
        """The counts that are of the log's own messages, which are those before the first compaction."""
        end = min((each.messages for each in self.compactions), default=len(self.messages))
        return [each for each in self.billed if each.messages < end]


def usage_from(counts: Iterable[tuple[int, int, int]]) -> list[Usage]:
    """From the index of each reply, and its request's tokens and cached tokens. Each is zero if the log has none."""
    return [Usage(index, tokens, min(cached, tokens)) for index, tokens, cached in counts if index and tokens]


def times_from(times: Iterable[float | None]) -> dict[int, float]:
    return {index: time for index, time in enumerate(times) if time is not None}


class LogError(TurnfoldError):
    def __init__(self, name: str, line: int | None, cause: str) -> None:
        place = name if line is None else f"{name}, line {line}"
        super().__init__(ErrorCode.PARSE_ERROR, f"{place}: {cause}")
        self.line = line


def detect_format(records: Sequence[Record], likeliest: str = "openai-chat") -> str:
    """The best fit, even if a message is invalid in it: an error is better than misreading all the others."""
    messages = [record.value for record in records if isinstance(record.value, dict)]
    hinted = [name for key, name in _FORMAT_BY_FIELD.items() if any(key in message for message in messages)]
    contents = (message["content"] for message in messages if isinstance(message.get("content"), list))
    types = [block.get("type") for content in contents for block in content if isinstance(block, dict)]
    hinted += [name for kind, name in _FORMAT_BY_BLOCK.items() if kind in types]
    fits = {name: _fit(name, messages) for name in dict.fromkeys([*hinted, likeliest, *FORMATS])}
    best = max(fits, key=fits.__getitem__)
    if not fits[best].understood:
        raise Unreadable(None, _UNKNOWN)
    return best


class _Fit(NamedTuple):
    """How well a format reads some messages. Fits are compared field by field, and the greatest wins."""

    understood: int  # parts
    unrecognised: int  # parts of no known kind and invalid messages, as a negative number
    accepted: int  # messages


def _fit(name: str, messages: list[Json]) -> _Fit:
    kinds: list[Kind] = []
    accepted = 0
    for message in messages:
        with suppress(msgspec.ValidationError):
            kinds += [part.kind for part in FORMATS[name].read(message).parts]
            accepted += 1
    opaque, invalid = kinds.count(Kind.OPAQUE), len(messages) - accepted
    return _Fit(len(kinds) - opaque, -(opaque + invalid), accepted)
