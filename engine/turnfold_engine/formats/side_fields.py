"""What some servers keep beside a Chat Completions reply, and send back with it.

OpenRouter keeps generated images there, and LiteLLM keeps the blocks of Anthropic's that have no other place. The
result of a listed call is read with that call. The rest is read with the reply's text, and leaves when that does.
"""

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Part
from turnfold_engine.formats.classes import BLOCKS
from turnfold_engine.formats.opaque import opaque, opaque_text, with_beside
from turnfold_engine.formats.paths import delete_path, get_path, set_path
from turnfold_engine.formats.references import read_server_tool

LITELLM = "provider_specific_fields"
_COMPACTIONS = (LITELLM, "compaction_blocks")


def with_side_fields(message: Json, parts: list[Part]) -> list[Part]:
    if "images" not in message and LITELLM not in message:
        return parts
    if not (blocks := [block for path in BLOCKS.side_fields for block in _blocks_at(message, path)]):
        return parts
    parts = parts or [Part(Kind.OPAQUE, ("content",))]
    places = {part.call_id: at for at, part in enumerate(parts) if part.kind is Kind.CALL and part.hosted}
    text = max((at for at, part in enumerate(parts) if part.kind is Kind.REPLY), default=len(parts) - 1)
    held: dict[int, list[Json]] = {}
    for block in blocks:
        held.setdefault(places.get(_call_id(block), text), []).append(block)
    read = [_holding(part, held[at]) if at in held else part for at, part in enumerate(parts)]
    if get_path(message, *_COMPACTIONS):
        read[text] = replace(read[text], lasting=True)
    return read


def remove_side_fields(message: Json, part: Part) -> None:
    """Removes the blocks that were read with a part."""
    for path in BLOCKS.side_fields:
        if kept := [block for block in _blocks_at(message, path) if opaque_text(block) not in part.beside]:
            set_path(message, path, kept)
        elif get_path(message, *path):
            delete_path(message, *path)


def _blocks_at(message: Json, path: tuple[str, ...]) -> list[Json]:
    blocks = get_path(message, *path)
    return [block for block in blocks if isinstance(block, dict)] if isinstance(blocks, list) else []


def _call_id(block: Json) -> str:
    return str(block.get("tool_use_id"))


def _holding(part: Part, blocks: list[Json]) -> Part:
    """A hosted call and its result are read as one result, as they are where a provider reports them as one item."""
    whole = with_beside(part, {"blocks": blocks})
    if part.kind is not Kind.CALL:
        return whole
    whole = replace(whole, fixed=True)  # A trimmed call would be counted without what it holds.
    answer = next((block for block in blocks if _call_id(block) == part.call_id), None)
    if answer is None or not part.hosted:
        return whole
    result = read_server_tool(opaque(part.path, answer), answer)
    return replace(whole, kind=Kind.RESULT, call_id="", outcome=result.outcome, loads=result.loads, hashed_as=part)
