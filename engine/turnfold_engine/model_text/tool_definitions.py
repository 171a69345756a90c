"""The definitions of the model's tools."""

from collections.abc import Sequence

from turnfold_engine.base.parts import Json
from turnfold_engine.formats import Format
from turnfold_engine.model_text.kernel_texts import Texts
from turnfold_protocol.kernel import ToolName

TOOL_NAMES: tuple[ToolName, ...] = ("compress", "recall", "search_context", "context_status")


def definitions(format_: Format, names: Sequence[ToolName], texts: Texts) -> list[Json]:
    one_range = _object(
        ["startRef", "endRef", "summary"],
        startRef=_string(texts("tool.compress.startRef")),
        endRef=_string(texts("tool.compress.endRef")),
        summary=_string(texts("tool.compress.summary")),
        topic=_string(texts("tool.compress.topic")),
    )
    schemas = {
        "compress": _object(["ranges"], ranges={"type": "array", "items": one_range}),
        "recall": _object(
            ["handle"],
            handle=_string(texts("tool.recall.handle")),
            offset={"type": "integer", "description": texts("tool.recall.offset")},
        ),
        "search_context": _object(
            ["query"],
            query=_string(texts("tool.search_context.query")),
            offset={"type": "integer", "description": texts("tool.search_context.offset")},
        ),
        "context_status": _object([]),
    }
    return [format_.tool(name, texts(f"tool.{name}"), schemas[name]) for name in dict.fromkeys(names)]


def system_prompt(names: Sequence[ToolName], texts: Texts) -> str:
    return "\n".join(texts(f"system.{name}") for name in ("compress", "recall") if name in names)


def _object(required: list[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _string(description: str) -> Json:
    return {"type": "string", "description": description}
