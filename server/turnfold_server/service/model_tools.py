"""Runs a tool for the model. What the model got wrong is told to the model, never raised to the host."""

import re

from anyio import to_thread

from turnfold_engine.metering.budget import room_of
from turnfold_engine.model_text.kernel_texts import Texts
from turnfold_engine.model_text.tool_definitions import TOOL_NAMES
from turnfold_engine.model_text.wording import plain_name, quoted
from turnfold_engine.pruning.kernel.repair import Unreadable, compress_ranges, named_arguments, normalize_ref
from turnfold_engine.pruning.kernel.status import status_text
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.kernel import CallToolParams, CallToolResult
from turnfold_server.service import archive
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.kernel_calls import ToolRun
from turnfold_server.service.resources import Resources

_HANDLE = re.compile(r"(?<!\d)\d{15}(?!\d)")
_PAGE_CHARS = 24_000
_LEAST_PAGE_CHARS = 1000
_PAGE_CHARS_A_TOKEN = 0.4  # of the room, which makes a page about a tenth of it
_HITS = 8
_SNIPPET_CHARS = 400


async def call_tool(resources: Resources, conversation: Conversation, params: CallToolParams) -> CallToolResult:
    texts = conversation.texts(params.texts)
    match params.name:
        case "compress":
            return await _compress(resources, conversation, params)
        case "context_status":
            async with conversation.lock:
                standing, ranges = await ToolRun(resources, conversation, params).survey()
            return _said(await to_thread.run_sync(status_text, standing, ranges, texts))
        case "recall":
            return await to_thread.run_sync(_recall, resources, conversation, params, texts)
        case "search_context":
            return await to_thread.run_sync(_search, resources, params, texts)
    return _said(texts("error.unknown-tool", name=plain_name(params.name), names=", ".join(TOOL_NAMES)), is_error=True)


async def _compress(resources: Resources, conversation: Conversation, params: CallToolParams) -> CallToolResult:
    async with conversation.lock:
        run = ToolRun(resources, conversation, params)
        try:
            result = await run.compress(compress_ranges(params.arguments))
        except Unreadable as cause:
            result = await run.compress(cause)
    return CallToolResult(
        text=result.text, is_error=not result.blocks_created, warnings=result.warnings, state=result.state
    )


def _recall(resources: Resources, conversation: Conversation, params: CallToolParams, texts: Texts) -> CallToolResult:
    name, offset = named_arguments(params.arguments, "handle")
    if not name:
        return _said(texts("error.missing-argument", name="handle"), is_error=True)
    records, key, last = resources.records, params.session_key, conversation.last_params
    page = min(_PAGE_CHARS, max(_LEAST_PAGE_CHARS, int(room_of(last) * _PAGE_CHARS_A_TOKEN))) if last else _PAGE_CHARS
    try:
        digits = _HANDLE.search(name)
        wanted = archive.stored(records, key, f"h{digits[0]}" if digits else normalize_ref(name))
    except TurnfoldError as error:
        if error.code != ErrorCode.UNKNOWN_HANDLE:
            raise
        return _said(texts("recall.miss", handle=plain_name(name)), is_error=True)
    if wanted.kind == "media" and wanted.text.startswith("data:"):  # pages of base64 would only fill the context
        return _said(texts("recall.file", handle=wanted.handle), is_error=True)
    found = archive.page_of(records, key, wanted, offset, page)
    more = texts("recall.more", handle=wanted.handle, offset=found.next_offset) if found.next_offset else ""
    return _said(found.text + more or texts("recall.end"))


def _search(resources: Resources, params: CallToolParams, texts: Texts) -> CallToolResult:
    query, _ = named_arguments(params.arguments, "query")
    if not query:
        return _said(texts("error.missing-argument", name="query"), is_error=True)
    hits = archive.search(resources.records, params.session_key, query, _HITS)
    lines = (f"{hit.handle} (at offset {hit.offset}): {quoted(hit.snippet, _SNIPPET_CHARS)}" for hit in hits)
    return _said(texts("search.hits", hits="\n".join(lines)) if hits else texts("search.none"))


def _said(text: str, *, is_error: bool = False) -> CallToolResult:
    return CallToolResult(text=text, is_error=is_error, warnings=[])
