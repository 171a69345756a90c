"""Checks messages against the types in the providers' own SDKs. These know shapes, not pairing or signatures."""

import json
import subprocess
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

AI_SDK_SCRIPT = Path(__file__).parent / "node/check-model-messages.js"


def assert_provider_accepts(format_name: str, conversations: list[list[dict]]) -> None:
    """Does nothing for a format that has no published types. For `ai-sdk`, each call starts Node once."""
    distinct = list({json.dumps(message): message for messages in conversations for message in messages}.values())
    if format_name == "ai-sdk":
        refusals = _ai_sdk_refusals(distinct)
    elif format_name in VALIDATORS:
        refusals = [_refusal(VALIDATORS[format_name](), message) for message in distinct]
    else:
        return
    for message, refusal in zip(distinct, refusals, strict=True):
        assert refusal is None, f"The {format_name} types refuse {json.dumps(message)[:1000]}\n{refusal[:2000]}"


def _ai_sdk_refusals(messages):
    done = subprocess.run(
        ["node", AI_SDK_SCRIPT], input=json.dumps(messages).encode(), stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)


def _refusal(validate, message):
    try:
        validate(message)
    except ValidationError as error:
        return str(error)
    return None


def _eager(schema):
    """The SDKs type their arrays as `Iterable`, whose items pydantic would check only when they are drawn."""
    if isinstance(schema, list | tuple):
        return type(schema)(map(_eager, schema))
    if not isinstance(schema, dict):
        return schema
    eager = {key: _eager(value) for key, value in schema.items()}
    return eager | {"type": "list"} if eager.get("type") == "generator" else eager


def _validator(message_type):
    validator = SchemaValidator(_eager(TypeAdapter(message_type).core_schema))
    return lambda message: validator.validate_python(message, strict=True)


# Each SDK is imported on first use, since together they take seconds to load.
@cache
def _anthropic():
    from anthropic.types import MessageParam
    from anthropic.types.beta import BetaMessageParam

    return _validator(MessageParam | BetaMessageParam)


@cache
def _openai_chat():
    from openai.types.chat import ChatCompletionMessageParam

    return _validator(ChatCompletionMessageParam)


@cache
def _openai_responses():
    from openai.types.responses import ResponseInputItemParam

    validate = _validator(ResponseInputItemParam)
    return lambda item: validate(_as_returned(item))


def _as_returned(item):
    """The types demand fields of the model's items that the API lets a client leave out."""
    if item.get("type") == "reasoning":
        return {"id": "rs_0"} | {key: value for key, value in item.items() if value is not None}
    if item.get("role") == "assistant" and isinstance(item.get("content"), list):
        content = [{"annotations": [], "logprobs": []} | block for block in item["content"]]
        return {"type": "message", "id": "msg_0", "status": "completed"} | item | {"content": content}
    return item


@cache
def _gemini():
    from google.genai.types import Content

    return lambda message: Content.model_validate_json(json.dumps(message))


VALIDATORS = {
    "anthropic": _anthropic,
    "openai-chat": _openai_chat,
    "openai-responses": _openai_responses,
    "gemini": _gemini,
}
