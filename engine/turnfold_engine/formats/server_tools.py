"""Reads the blocks of the tools that Anthropic runs, which libraries also carry inside other formats."""

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Part
from turnfold_engine.formats.opaque import hosted_call, hosted_result
from turnfold_engine.formats.paths import get_path
from turnfold_engine.formats.references import tools_referenced
from turnfold_engine.formats.values import made_by_code

CALL_TYPES = ("server_tool_use", "mcp_tool_use")
CALL_ID_PREFIX = "srvtoolu_"


def is_server_tool(kind: str) -> bool:
    """Each new server tool brings a new type of result, which is always named in the same way."""
    return kind in CALL_TYPES or kind.endswith("_tool_result")


def read_server_tool(whole: Part, block: Json) -> Part:
    """The call or result in a model's block. `whole` is that block read as an opaque part."""
    if block.get("type") in CALL_TYPES:
        own = hosted_call(whole, str(block.get("id")), str(block.get("name")), block.get("input", {}))
        return made_by_code(own, get_path(block, "caller", "tool_id"))
    is_error = block.get("is_error") or str(get_path(block, "content", "type")).endswith("_error")
    failed = bool(is_error or get_path(block, "content", "return_code"))
    return replace(hosted_result(whole, str(block.get("tool_use_id")), failed=failed), loads=tools_referenced(block))
