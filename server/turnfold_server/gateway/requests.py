"""Reads what Turnfold needs from a request to a provider, and puts a view in the place of its messages."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Raw, Struct

from turnfold_protocol.surrogates import mend

# A turn is a step of the conversation. A count asks for a turn's size. A side request is any other, as for a title.
Purpose = Literal["turn", "count", "side"]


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
_CLAUDE_CODE_TURNS = ("main", "subagent", "workflow")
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


_decode_body = msgspec.json.Decoder(_Body, strict=False).decode  # Some providers take 1024.0 or "1024" as a limit.
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class KeptByProvider(Exception):
    """The request holds only what is new, and names a history that the provider has stored."""


class ModelRequest(NamedTuple):
    api: Api
    purpose: Purpose | None  # None when a host that names its conversations has not said.
    key: str | None  # The host's name for the conversation.
    document: bytes
    messages: list[Raw]
    model: str | None
    system: Any
    tools: Any
    reply_tokens: int | None
    requires_reasoning: bool

    @property
    def offers_own_tools(self) -> bool:
        """In Anthropic's API, a tool that the provider defines, such as its web search, has a type of its own."""
        return any(tool.get("type") in (None, "custom") for tool in self.tools or ())

    def with_messages(self, view: Sequence[Any]) -> bytes:
        """Every other field keeps its place and its bytes."""
        return msgspec.json.encode(_decode_fields(self.document) | {self.api.messages_field: view})


def endpoint_of(path: str) -> tuple[Api, Purpose] | None:
    return next((found for end, found in _BY_END_OF_PATH.items() if path.rstrip("/").endswith(end)), None)


def read_request(api: Api, purpose: Purpose, headers: Mapping[str, str], document: bytes) -> ModelRequest | None:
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
    key, stated_purpose = _stated_by_host(headers)
    return ModelRequest(
        api=api,
        purpose=stated_purpose if purpose == "turn" else purpose,
        key=key,
        document=document,
        messages=messages,
        model=body.model,
        system=_without_billing(body.system or body.instructions),
        tools=body.tools or body.functions,
        reply_tokens=body.max_output_tokens or body.max_completion_tokens or body.max_tokens,
        requires_reasoning=isinstance(body.thinking, dict) and body.thinking.get("type") == "enabled",
    )


def _stated_by_host(headers: Mapping[str, str]) -> tuple[str | None, Purpose | None]:
    """The conversation's key and the request's purpose. A subagent has a conversation of its own."""
    if thread := headers.get("thread-id"):
        is_turn = _codex_request_kind(headers) == "turn" and headers.get("x-openai-subagent") != "guardian"
        return f"codex-{thread}", "turn" if is_turn else "side"
    if session := headers.get("x-claude-code-session-id"):
        key = "-".join(filter(None, ["claude-code", session, headers.get("x-claude-code-agent-id")]))
        # Claude Code sends this header only with CLAUDE_CODE_GATEWAY_HINT_HEADERS=1.
        if request_class := headers.get("x-claude-code-request-class"):
            return key, "turn" if request_class in _CLAUDE_CODE_TURNS else "side"
        return key, None
    return None, "turn"


def _codex_request_kind(headers: Mapping[str, str]) -> object:
    try:
        return msgspec.json.decode(headers["x-codex-turn-metadata"], type=dict[str, Any])["request_kind"]
    except (KeyError, msgspec.DecodeError):
        return "turn"


def _without_billing(system: Any) -> Any:
    """Claude Code opens its system prompt with a block that changes between requests, and that no model reads."""
    match system:
        case [{"text": str(text)}, *rest] if text.startswith(_BILLING_BLOCK):
            return rest
    return system
