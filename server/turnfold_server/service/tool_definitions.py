"""The definitions of the model's tools."""

from collections.abc import Sequence

from turnfold_engine.base.data import load
from turnfold_engine.base.parts import Json
from turnfold_engine.serving import Format, Texts
from turnfold_protocol.kernel import ToolName

TOOL_NAMES: tuple[ToolName, ...] = ("compress", "recall", "search_context", "context_status")


def definitions(format_: Format, names: Sequence[ToolName], texts: Texts) -> list[Json]:
    schemas, tools = load("tools.toml", dict[ToolName, Json]), dict.fromkeys(names)
    return [format_.tool(name, texts(f"tool.{name}"), _worded(schemas[name], texts)) for name in tools]


def system_prompt(names: Sequence[ToolName], texts: Texts) -> str:
    return "\n".join(texts(f"system.{name}") for name in ("compress", "recall") if name in names)


def _worded(schema: Json, texts: Texts) -> Json:
    """The schema with each `description`, at any depth, replaced by the text that it names."""
    worded = {key: _worded(value, texts) if isinstance(value, dict) else value for key, value in schema.items()}
    return worded | {"description": texts(schema["description"])} if "description" in schema else worded
