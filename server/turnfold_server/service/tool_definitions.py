"""The definitions of the model's tools."""

from collections.abc import Sequence

from turnfold_engine.base.data import load
from turnfold_engine.base.parts import Json
from turnfold_engine.serving import Texts
from turnfold_protocol.kernel import ToolName

TOOL_NAMES: tuple[ToolName, ...] = ("compress", "recall", "search_context", "context_status")


def definitions(format_name: str, names: Sequence[ToolName], texts: Texts) -> list[Json]:
    schemas, tools = load("tools.toml", dict[ToolName, Json]), dict.fromkeys(names)
    return [_definition(format_name, name, texts(f"tool.{name}"), _worded(schemas[name], texts)) for name in tools]


def system_prompt(names: Sequence[ToolName], texts: Texts) -> str:
    return "\n".join(texts(f"system.{name}") for name in ("compress", "recall") if name in names)


def _definition(format_name: str, name: str, description: str, schema: Json) -> Json:
    """A tool's definition, as the format's API takes it."""
    named = {"name": name, "description": description}
    match format_name:
        case "anthropic":
            return {**named, "input_schema": schema}
        case "ai-sdk":
            return {**named, "inputSchema": schema}
        case "openai-chat":
            return {"type": "function", "function": {**named, "parameters": schema}}
        case "openai-responses":
            return {"type": "function", **named, "parameters": schema, "strict": False}
        case "gemini" if not schema.get("properties"):  # Gemini refuses an object schema with no properties.
            return named
    return {**named, "parameters": schema}


def _worded(schema: Json, texts: Texts) -> Json:
    """The schema with each `description`, at any depth, replaced by the text that it names."""
    worded = {key: _worded(value, texts) if isinstance(value, dict) else value for key, value in schema.items()}
    return worded | {"description": texts(schema["description"])} if "description" in schema else worded
