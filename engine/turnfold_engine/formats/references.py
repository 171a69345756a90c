"""Blocks that refer to others: the tools that Anthropic runs, tools' definitions, and sources with their citations.

Libraries also carry Anthropic's blocks inside other formats.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.parts import Citation, Json, Kind, Part
from turnfold_engine.formats.classes import BLOCKS
from turnfold_engine.formats.opaque import hosted_call, hosted_result, objects_in
from turnfold_engine.formats.paths import get_path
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


def tools_referenced(value: Any) -> tuple[str, ...]:
    """The tools named by Anthropic's tool references in a JSON value, in its own spelling or the AI SDK's."""
    references = (node for node in objects_in(value) if node.get("type") in ("tool_reference", "tool-reference"))
    return tuple(str(node.get("tool_name") or node.get("toolName")) for node in references)


def tools_defined(tools: Any) -> tuple[str, ...]:
    """The names in a list of tools' definitions, those inside namespaces included."""
    listed = [tool for tool in tools if isinstance(tool, dict)] if isinstance(tools, list) else []
    names = (tool["name"] for tool in listed if isinstance(tool.get("name"), str))
    return (*names, *(name for tool in listed for name in tools_defined(tool.get("tools"))))


def sources_in(value: Any) -> tuple[str, ...]:
    """The series of each source that Anthropic can cite in a JSON value."""
    return tuple(
        str(node.get("url")) if node["type"] == "web_search_result" else node["type"]
        for node in objects_in(value)
        if node.get("type") in ("document", "search_result", "web_search_result")
    )


def citations_of(holder: Any) -> tuple[Citation, ...]:
    """The citations in an object's `citations`."""
    listed = holder.get("citations") if isinstance(holder, dict) else None
    if not isinstance(listed, list) or not all(isinstance(citation, dict) for citation in listed):
        return ()
    return tuple(map(_citation, listed))


def with_references(part: Part, block: Json | str) -> Part:
    """A part with the citations or the sources of the block that it was read from."""
    if part.kind is Kind.REPLY and (citations := citations_of(block)):
        return replace(part, citations=citations)
    is_whole_block = part.kind in (Kind.ATTACHMENT, Kind.OPAQUE) or (part.kind is Kind.RESULT and part.hosted)
    return replace(part, sources=sources_in(block)) if is_whole_block else part


def renumber(holder: Json, numbers: Sequence[int | None]) -> None:
    """Gives the citations that `citations_of` read new numbers. None removes one."""
    kept = []
    for citation, number in zip(holder.get("citations") or (), numbers, strict=False):
        if number is not None:
            numbered = BLOCKS.numbered_citations.get(str(citation.get("type")))
            kept.append(citation | {numbered[1]: number} if numbered else citation)
    if kept:
        holder["citations"] = kept
    else:
        holder.pop("citations", None)


def _citation(citation: Json) -> Citation:
    series, field = BLOCKS.numbered_citations.get(str(citation.get("type")), ("", ""))
    number = citation.get(field)
    return Citation(series, number) if isinstance(number, int) else Citation(str(citation.get("url")), 0)
