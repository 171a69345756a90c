"""Reads what Turnfold needs from a request to a provider, and puts a view in the place of its messages."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from turnfold_protocol.surrogates import mend
from turnfold_server.gateway.callers import Caller, Purpose


class Api(NamedTuple):
    format: str
    messages_field: str
    max_bytes: int | None = None  # The most that the messages may take of the provider's limit on a request.


_RESPONSES = Api("openai-responses", "input")
_ANTHROPIC = Api("anthropic", "messages", max_bytes=30_000_000)
_CHAT = Api("openai-chat", "messages")
_BY_END_OF_PATH: dict[str, tuple[Api, Purpose]] = {
    "/responses": (_RESPONSES, "turn"),
    "/responses/input_tokens": (_RESPONSES, "count"),
    "/responses/compact": (_RESPONSES, "side"),
    "/messages": (_ANTHROPIC, "turn"),
    "/messages/count_tokens": (_ANTHROPIC, "count"),
    "/chat/completions": (_CHAT, "turn"),
}
# Where each host's prompt gives its folder, as JSON text.
_FOLDERS = {
    "codex": re.compile(rb'<cwd>((?:[^<"\\]|\\.){1,4096})</cwd>'),
    "claude-code": re.compile(rb'rimary working directory: ((?:[^"\\]|\\[^n]){1,4096})'),
}
_SYSTEM_ROLES = ("system", "developer")
_BILLING_BLOCK = "x-anthropic-billing-header:"


class _Body(Struct):
    """The fields that matter here. Messages stay as bytes, since decoding them would cost more than all the rest."""

    messages: list[Raw] | None = None
    input: list[Raw] | str | None = None
    model: str | None = None
    system: Any = None
    instructions: Any = None
    tools: Any = None
    functions: Any = None
    thinking: Any = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    max_output_tokens: int | None = None
    previous_response_id: Any = None
    conversation: Any = None
    stream: Any = None
    stream_options: Any = None
    user: Any = None
    safety_identifier: Any = None
    metadata: Any = None


class _Head(Struct):
    role: str = ""
    type: str = "message"


_decode_head = msgspec.json.Decoder(_Head).decode
_decode_body = msgspec.json.Decoder(_Body, strict=False).decode  # Some providers take 1024.0 or "1024" as a limit.
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class KeptByProvider(Exception):
    """The request holds only what is new, and names a history that the provider has stored."""


class ModelRequest(NamedTuple):
    api: Api
    purpose: Purpose | None  # None when a host that names its conversations has not said.
    caller: Caller
    end_user: Any  # Whom the program says that it is asking for.
    document: bytes
    preamble: list[Raw]  # Messages that go before the view. Turnfold counts them as `system`, and never stores them.
    messages: list[Raw]
    model: str | None
    system: Any
    tools: Any
    reply_tokens: int | None
    requires_reasoning: bool
    streams_no_usage: bool  # A Chat Completions stream has usage only on request.
    adds_usage: bool = False  # The gateway asks for it, and keeps it from the program.
    way_back: str = ""  # A note that goes after the system messages at the start.

    @property
    def whole_system(self) -> Any:
        return [self.system, *self.preamble] if self.preamble else self.system

    @property
    def offers_own_tools(self) -> bool:
        """In Anthropic's API, a tool that the provider defines, such as its web search, has a type of its own."""
        return any(tool.get("type") in (None, "custom") for tool in self.tools or ())

    @property
    def project(self) -> str | None:
        found = (pattern := _FOLDERS.get(self.caller.host)) and pattern.search(self.document)
        with suppress(ValueError, msgspec.DecodeError):
            return msgspec.json.decode(b'"%b"' % found[1], type=str) if found else None
        return None

    def body(self, view: Sequence[Any] | None) -> bytes | None:
        """None, for the view or as the result, means as it came. Every other field keeps its place and its bytes."""
        if view is None and not (self.adds_usage or self.way_back):
            return None
        fields: dict[str, Any] = _decode_fields(self.document)
        messages = [*self.preamble, *(self.messages if view is None else view)]
        if self.way_back:
            start = sum(1 for _ in takewhile(lambda message: _head(message).role in _SYSTEM_ROLES, messages))
            content = [{"type": "input_text", "text": self.way_back}]
            messages.insert(start, {"type": "message", "role": "developer", "content": content})
        if self.adds_usage:
            options = msgspec.json.decode(fields.get("stream_options", b"null")) or {}
            fields["stream_options"] = options | {"include_usage": True}
        return msgspec.json.encode(fields | {self.api.messages_field: messages})


def endpoint_of(path: str) -> tuple[Api, Purpose] | None:
    return next((found for end, found in _BY_END_OF_PATH.items() if path.rstrip("/").endswith(end)), None)


def read_request(api: Api, purpose: Purpose, caller: Caller, document: bytes) -> ModelRequest | None:
    """None if the body has no list of messages. A malformed body raises the decoder's error."""
    try:
        body = _decode_body(document)
    except msgspec.DecodeError:
        body = _decode_body(document := mend(document))
    if body.previous_response_id or body.conversation:
        raise KeptByProvider
    messages = getattr(body, api.messages_field)
    if not messages or isinstance(messages, str):
        return None
    # A system prompt may hold a clock, or facts about one user. So it is no part of a history that has no name.
    preamble = [] if caller.key else list(takewhile(is_system_message, messages[:-1]))
    if purpose == "side" and caller.host == "codex" and not caller.compaction:  # Its path says that it is one.
        caller = caller._replace(compaction="automatic")
    metadata = body.metadata if isinstance(body.metadata, dict) else {}
    return ModelRequest(
        api=api,
        purpose=caller.purpose if purpose == "turn" else purpose,
        caller=caller,
        end_user=[body.user, body.safety_identifier, metadata.get("user_id")],
        document=document,
        preamble=preamble,
        messages=messages[len(preamble) :],
        model=body.model,
        system=_without_billing(body.system or body.instructions),
        tools=body.tools or body.functions,
        reply_tokens=body.max_output_tokens or body.max_completion_tokens or body.max_tokens,
        requires_reasoning=isinstance(body.thinking, dict) and body.thinking.get("type") == "enabled",
        streams_no_usage=api is _CHAT and body.stream is True and _lacks_usage(body.stream_options),
    )


def is_system_message(message: Raw) -> bool:
    return (head := _head(message)).role in _SYSTEM_ROLES and head.type == "message"


def _head(message: Any) -> _Head:
    try:
        return _decode_head(msgspec.json.encode(message))
    except msgspec.ValidationError:
        return _Head()


def _lacks_usage(options: Any) -> bool:
    return options is None or (isinstance(options, dict) and not options.get("include_usage"))


def _without_billing(system: Any) -> Any:
    """Claude Code opens its system prompt with a block that changes between requests, and that no model reads."""
    match system:
        case [{"text": str(text)}, *rest] if text.startswith(_BILLING_BLOCK):
            return rest
    return system
