"""LangChain's messages as pieces, and back. Content may be in LangChain's standard blocks, or in a provider's own."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from turnfold.adapters import projection
from turnfold.adapters.projection import Json, Kept, Piece, Projection, Role

_TEXT_BLOCKS = ("text", "input_text", "output_text")
_REASONING_BLOCKS = ("reasoning", "thinking", "redacted_thinking", "reasoning_content")
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")  # in `additional_kwargs`
_RAW_CALL_FIELDS = ("tool_calls", "function_call")  # in `additional_kwargs`, which repeat `tool_calls`
_FILE_BLOCKS = ("image", "image_url", "input_image", "audio", "video", "file", "input_file", "document", "media")
_PROVIDER_CALLS = ("server_tool_use", "mcp_tool_use", "server_tool_call")
_BLOCKS_WITH_ITEM_ID = ("text", "function_call", "custom_tool_call", "tool_call")


class _Source(NamedTuple):
    """A block by its index in the content, a call by its id, or the reasoning in `additional_kwargs`."""

    kind: Literal["block", "call", "reasoning"]
    key: int | str | None = None


def project(history: Sequence[BaseMessage]) -> Projection:
    return Projection(history, _split, _rebuild, HumanMessage)


def _split(message: BaseMessage) -> list[Piece]:
    if isinstance(message, AIMessage):
        return list(_split_reply(message))
    if isinstance(message, ToolMessage):
        return [_result(message)]
    if isinstance(message, SystemMessage) or getattr(message, "role", "user") != "user":
        return [projection.text("system", str(message.text), None)]
    return [_piece("user", block, _Source("block", at)) for at, block in enumerate(_blocks(message))]


def _blocks(message: BaseMessage) -> list[Json]:
    content = message.content if isinstance(message.content, list) else filter(None, [message.content])
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]


def _calls(message: AIMessage) -> list[Any]:
    return [*message.tool_calls, *message.invalid_tool_calls]


def _call_id(block: Json) -> object:
    """Some providers' packages repeat each of `tool_calls` as a block."""
    return block.get("call_id") or block.get("id")


def _split_reply(message: AIMessage) -> Iterator[Piece]:
    if thoughts := [value for field in _REASONING_FIELDS if (value := message.additional_kwargs.get(field))]:
        yield projection.reasoning(_text_in(thoughts[0]), thoughts, _Source("reasoning"))
    call_ids = [call["id"] for call in _calls(message) if call["id"]]
    for at, block in enumerate(_blocks(message)):
        if _call_id(block) not in call_ids:
            yield _reply_piece(block, _Source("block", at))
    code_ids = {_call_id(block): _code_id(block) for block in _blocks(message)}
    for call in _calls(message):
        source, code_id = _Source("call", call["id"]), code_ids.get(call["id"])
        yield projection.call(call["id"] or "", call["name"] or "", call["args"] or {}, source, code_id=code_id)


def _code_id(block: Json) -> Any:
    caller = block.get("caller") or (block.get("extras") or {}).get("caller") or {}
    return caller.get("tool_id") or caller.get("caller_id")


def _reply_piece(block: Json, source: _Source) -> Piece:
    native = block["value"] if block.get("type") == "non_standard" else block
    kind = native.get("type")
    if kind in _REASONING_BLOCKS:
        return projection.reasoning(_text_in(native), native, source)
    if kind == "compaction":  # OpenAI's is encrypted, and always stays
        summary = native.get("content")
        return projection.compaction(summary, source) if summary else projection.text("system", kind, source)
    if kind in _PROVIDER_CALLS:
        arguments = native.get("input", native.get("args", {}))
        return projection.call(native["id"], native.get("name", kind), arguments, source, by_provider=True)
    if call_id := native.get("tool_use_id") or native.get("tool_call_id"):
        return projection.provider_result(call_id, "", native.get("content", native.get("output")), source)
    return _piece("assistant", block, source)


def _text_in(value: object) -> str:
    """The readable text of reasoning, however its provider nests it."""
    if isinstance(value, dict):
        value = [value.get(key) for key in ("thinking", "reasoning", "reasoning_content", "summary", "content", "text")]
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text_in, value)))
    return value if isinstance(value, str) else ""


def _piece(role: Role, block: Json, source: object) -> Piece:
    if block.get("type") in _TEXT_BLOCKS and isinstance(block.get("text"), str):
        return projection.text(role, block["text"], source)
    return _file(role, block, source) or projection.opaque(role, block, source)


def _file(role: Role, block: Json, source: object) -> Piece | None:
    if (kind := block.get("type")) not in _FILE_BLOCKS:
        return None
    nested = [block[key] for key in ("source", "image_url", "file") if isinstance(block.get(key), dict)]
    fields = block | nested[0] if nested else block
    if fields.get("type") in ("text", "content"):  # Anthropic's documents of plain text
        return None
    unstated = "image/*" if "image" in kind else "application/octet-stream"
    media_type = fields.get("mime_type") or fields.get("media_type") or unstated
    for key in ("base64", "data", "file_data", "url", "image_url", "file_url", "file_uri"):
        if isinstance(fields.get(key), str):
            return projection.file(role, media_type, fields[key], source)
    file_id = fields.get("file_id") or fields.get("id")
    return projection.file(role, media_type, {"id": file_id}, source) if file_id else None


def _result(message: ToolMessage) -> Piece:
    texts, files = [], []
    for block in _blocks(message):
        if file := _file("tool", block, block):
            files.append(file)
        else:
            text = block.get("text", block.get("output"))
            texts.append(text if isinstance(text, str) else json.dumps(block, ensure_ascii=False, default=str))
    name, failed = message.name or "", message.status == "error"
    return projection.result(message.tool_call_id, name, "\n".join(texts), None, failed=failed, files=files)


def _rebuild(message: BaseMessage, kept: list[Kept]) -> BaseMessage:
    if isinstance(message, ToolMessage):
        return message.model_copy(update={"content": _result_content(message, kept[0])})
    edits = {each.source: each for each in kept}
    if isinstance(message, AIMessage):
        return _rebuild_reply(message, edits)
    return message.model_copy(update={"content": _content(message, edits)})


def _result_content(message: ToolMessage, kept: Kept) -> object:
    """OpenAI's own kinds of tool each take one shape of result."""
    blocks = _blocks(message)
    kinds = [str(node.get("type")) for node in (message.additional_kwargs, *blocks)]
    if kept.text is None or "computer_call_output" in kinds:
        return message.content
    if own := [block for block in blocks if str(block.get("type")).endswith("_call_output")]:
        return [own[0] | {"output": kept.text}] if isinstance(own[0].get("output"), str) else message.content
    return [{"type": "text", "text": kept.text}, *kept.files] if kept.files else kept.text


def _content(message: BaseMessage, edits: dict[_Source, Kept]) -> str | list[Json]:
    blocks = []
    for at, block in enumerate(_blocks(message)):
        if kept := edits.get(_Source("block", at)):
            blocks.append(block if kept.text is None else _with_text(block, kept.text))
        elif _call_id(block) and (kept := edits.get(_Source("call", str(_call_id(block))))):
            blocks.append(block if kept.input is None else _with_input(block, kept.input))
    return "".join(block["text"] for block in blocks) if isinstance(message.content, str) else blocks


def _with_text(block: Json, text: str) -> Json:
    if block["type"] not in _TEXT_BLOCKS:
        return {"type": "text", "text": text}
    return _without(block, "annotations", "citations") | {"text": text}  # those point into the old text


def _with_input(block: Json, arguments: Json) -> Json:
    match block["type"]:
        case "tool_use":
            return _without(block, "partial_json") | {"input": arguments}
        case "function_call":
            return block | {"arguments": json.dumps(arguments, ensure_ascii=False)}
        case "custom_tool_call":
            return block | {"input": ""}
        case "tool_call":
            return block | {"args": arguments}
    return block


def _rebuild_reply(message: AIMessage, edits: dict[_Source, Kept]) -> AIMessage:
    def kept_calls(calls: Sequence[Any], encode: Any) -> Iterator[Json]:
        for call in calls:
            if kept := edits.get(_Source("call", call["id"])):
                yield call if kept.input is None else call | {"args": encode(kept.input)}

    content, fields = _content(message, edits), message.additional_kwargs
    calls = list(kept_calls(message.tool_calls, dict))
    invalid_calls = list(kept_calls(message.invalid_tool_calls, json.dumps))
    if [*calls, *invalid_calls] != _calls(message):
        fields = _without(fields, *_RAW_CALL_FIELDS)
    update: Json = {"tool_calls": calls, "invalid_tool_calls": invalid_calls}
    lost = [piece.source for piece in _split_reply(message) if piece.block["type"] == "reasoning"]
    if lost := [source for source in lost if source not in edits]:
        # OpenAI refuses an item whose id ties it to reasoning that is not sent.
        content = content if isinstance(content, str) else [_without_item_id(block) for block in content]
        fields = _without(fields, "__openai_function_call_ids__")
        update["id"] = None
    if _Source("reasoning") in lost:
        fields = _without(fields, *_REASONING_FIELDS)
    return message.model_copy(update=update | {"content": content, "additional_kwargs": fields})


def _without_item_id(block: Json) -> Json:
    if block.get("type") not in _BLOCKS_WITH_ITEM_ID:
        return block
    if block["type"] == "tool_call":  # its `id` is the call's
        return block | {"extras": _without(block["extras"], "item_id")} if "extras" in block else block
    return _without(block, "id")


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
