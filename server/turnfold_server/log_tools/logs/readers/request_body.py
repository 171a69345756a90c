"""The body of a request to a provider."""

from turnfold_engine.base.parts import Json, to_json
from turnfold_server.log_tools.logs.log import Log, detect_format
from turnfold_server.log_tools.logs.records import Record, Unreadable

_FORMAT_BY_KEY = {"messages": None, "input": "openai-responses", "contents": "gemini"}
_READ_BY_THE_MODEL = (
    *("system", "instructions", "systemInstruction", "system_instruction"),
    *("tools", "functions", "response_format", "output_config", "text", "config"),
)


def recognises(records: list[Record]) -> bool:
    return bool(records) and _key(records[0]) is not None


def read(records: list[Record], format_name: str | None) -> Log:
    body, *others = records
    if others:
        raise Unreadable(others[0].line, "more follows the first request body; give one request at a time")
    key = _key(body)
    assert key is not None
    if key == "input" and isinstance(body.get(key), str):
        found = [Record({"role": "user", "content": body.get(key)}, body.line)]
    else:
        found = body.child(key).elements()
    likeliest = "anthropic" if body.get("system") is not None else "openai-chat"
    format_name = format_name or _FORMAT_BY_KEY[key] or detect_format(found, likeliest)
    messages = [record.as_message(format_name) for record in found]
    return Log("request body", format_name, messages, model=body.text("model"), body=body.value, body_key=key)


def overhead_texts(body: Json) -> list[str]:
    """What a request puts before the model beside its messages: the system prompt, tools and the reply's schema."""
    values = (body[key] for key in _READ_BY_THE_MODEL if body.get(key))
    return [value if isinstance(value, str) else to_json(value) for value in values]


def requires_reasoning(body: Json) -> bool:
    """In Anthropic's manual mode, the last reply must open with its thinking."""
    return bool(Record(body, None).child("thinking").get("type") == "enabled")


def _key(record: Record) -> str | None:
    if record.get("type") is not None:  # a Responses tool call has an `input` too
        return None
    return next((key for key in _FORMAT_BY_KEY if record.get(key) is not None), None)
