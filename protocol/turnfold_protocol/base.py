"""What every wire type is made from."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

PROTOCOL_VERSION = 1

Count = Annotated[int, Meta(ge=0, le=2**53)]
Positive = Annotated[int, Meta(ge=1, le=2**53)]
Ratio = Annotated[float, Meta(gt=0, le=1)]
SessionKey = Annotated[str, Meta(min_length=1, description="The host's name for a conversation.")]
FormatName = Annotated[
    str,
    Meta(
        description="`turns`, `anthropic`, `openai-chat`, `openai-responses`, `gemini`, `ai-sdk`, `pi` or `opencode`."
    ),
]
Messages = Annotated[list[Raw], Meta(description="Native messages, in the format named.")]


class Wire(Struct, rename="camel", kw_only=True, omit_defaults=True, frozen=True):
    """A JSON object with camelCase keys. A field at its default is left out."""


class Notice(Wire, kw_only=True, frozen=True):
    """A warning: something the host should know about a call that still succeeded."""

    code: str
    message: str
