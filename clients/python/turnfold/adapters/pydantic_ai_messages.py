"""Pydantic AI's messages as pieces, and back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

from pydantic_ai.messages import (
    BaseToolCallPart,
    BinaryContent,
    CapabilityPart,
    CompactionPart,
    FilePart,
    FileUrl,
    LoadCapabilityReturnPart,
    ModelMessage,
    ModelRequest,
    NativeToolCallPart,
    NativeToolReturnPart,
    RetryFeedbackPart,
    SpeechPart,
    TextContent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    ToolSearchReturnPart,
    UploadedFile,
    UserPromptPart,
)

from turnfold.adapters import projection
from turnfold.adapters.projection import Kept, Piece, Projection, Role

# The framework reads these results back to learn which tools the model has.
_STATEFUL_RESULTS = (ToolSearchReturnPart, LoadCapabilityReturnPart)
_NOTE_TIME = datetime.fromtimestamp(0, UTC)  # a note must be equal from one request to the next


class _Source(NamedTuple):
    part: int
    item: int = 0  # in the content of a user's prompt


def project(history: Sequence[ModelMessage]) -> Projection:
    return Projection(history, _split, _rebuild, _note)


def stateful_tools(history: Sequence[ModelMessage]) -> list[str]:
    parts = (part for message in history for part in message.parts)
    return sorted({part.tool_name for part in parts if isinstance(part, _STATEFUL_RESULTS)})


def _note(text: str) -> ModelRequest:
    return ModelRequest([UserPromptPart(text, timestamp=_NOTE_TIME)])


def _split(message: ModelMessage) -> list[Piece]:
    role: Role = "user" if isinstance(message, ModelRequest) else "assistant"
    pieces = [piece for at, part in enumerate(message.parts) for piece in _pieces(role, part, _Source(at))]
    return sorted(pieces, key=lambda piece: piece.role != "tool")  # the framework also sends results first


def _pieces(role: Role, part: Any, source: _Source) -> Iterator[Piece]:
    match part:
        case UserPromptPart():
            for at, item in enumerate(_items(part)):
                yield _content(role, item, source._replace(item=at))
        case TextPart() | FilePart():
            yield _content(role, part.content, source)
        case SpeechPart():
            yield projection.opaque(role, part.transcript, source)
        case ThinkingPart():
            yield projection.reasoning(part.content, {"signature": part.signature}, source)
        case CompactionPart(provider_name="anthropic", content=str(summary)) if role == "assistant":
            yield projection.compaction(summary, source)
        case ToolCallPart() | NativeToolCallPart():
            yield projection.call(
                part.tool_call_id,
                part.tool_name,
                _arguments(part),
                source,
                by_provider=isinstance(part, NativeToolCallPart),
                code_id=((part.provider_details or {}).get("anthropic_caller") or {}).get("tool_id"),
            )
        case NativeToolReturnPart():
            yield projection.provider_result(part.tool_call_id, part.tool_name, part.model_response_object(), source)
        case ToolReturnPart():
            yield projection.result(
                part.tool_call_id,
                part.tool_name,
                part.model_response_str(wrap_if_error=False),
                source,
                failed=part.outcome != "success",
                files=[_content(role, file, file) for file in part.files],
            )
        case RetryFeedbackPart():
            yield projection.opaque(role, part.model_response(), source)
        case _ if part.part_kind == "retry-prompt" and part.tool_name:  # the older form of a failed result
            yield projection.result(part.tool_call_id, part.tool_name, str(part.content), source, failed=True)
        case _:  # system prompts, other compactions and the framework's records of its own state always stay
            shown = part.model_content() if isinstance(part, CapabilityPart) else getattr(part, "content", None)
            yield projection.text("system", _readable(shown) or part.part_kind, source)


def _items(part: UserPromptPart) -> Sequence[Any]:
    return [part.content] if isinstance(part.content, str) else part.content


def _readable(content: object) -> str:
    if isinstance(content, list | tuple):
        return "\n".join(map(_readable, content))
    if isinstance(content, TextContent):
        return content.content
    return content if isinstance(content, str) else ""


def _content(role: Role, item: Any, source: object) -> Piece:
    match item:
        case str() | TextContent():
            return projection.text(role, _readable(item), source)
        case BinaryContent():
            return projection.file(role, item.media_type, item.base64, source)
        case FileUrl():
            return projection.file(role, _media_type(item), item.url, source)
        case UploadedFile():
            return projection.file(role, _media_type(item), {"id": item.file_id}, source)
    return projection.opaque(role, item.kind, source)


def _media_type(file: Any) -> str:
    try:
        return str(file.media_type)
    except ValueError:  # its URL has no known extension
        return "image/*" if file.kind == "image-url" else "application/octet-stream"


def _arguments(call: BaseToolCallPart[Any]) -> object:
    try:
        return call.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return call.args


def _rebuild(message: Any, kept: list[Kept]) -> Any:
    in_order = sorted(kept, key=lambda each: each.source)
    parts = [
        _edited(message.parts[at], list(edits)) for at, edits in groupby(in_order, key=lambda each: each.source.part)
    ]
    if _count_thinking(parts) < _count_thinking(message.parts):
        # OpenAI refuses an item whose id ties it to reasoning that is not sent.
        parts = [replace(part, id=None) if isinstance(part, TextPart | ToolCallPart) else part for part in parts]
    return replace(message, parts=parts)


def _count_thinking(parts: Sequence[object]) -> int:
    return sum(isinstance(part, ThinkingPart) for part in parts)


def _edited(part: Any, edits: list[Kept]) -> Any:
    if isinstance(part, UserPromptPart):
        items = [_items(part)[each.source.item] if each.text is None else each.text for each in edits]
        return replace(part, content=items[0] if isinstance(part.content, str) else items)
    [kept] = edits
    if kept.input is not None and not part.tool_kind:  # the arguments of a kind of tool have a fixed shape
        return replace(part, args=kept.input)
    if kept.text is None or isinstance(part, _STATEFUL_RESULTS):
        return part
    if isinstance(part, FilePart):
        return TextPart(kept.text)
    if isinstance(part, TextPart):
        return replace(part, content=kept.text, citations=None)  # those point into the old text
    is_list = kept.files or getattr(part, "tool_kind", None)  # the computer tool's result must stay a list
    return replace(part, content=[kept.text, *kept.files] if is_list else kept.text)
