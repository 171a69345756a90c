"""What a block brings that later blocks depend on: tools' definitions, and sources to cite."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.parts import Citation, Json, Kind, Part
from turnfold_engine.formats.classes import BLOCKS
from turnfold_engine.formats.opaque import objects_in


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
