"""Reads a conversation's archive, for the host and for the model's tools. Every function blocks."""

import re

from turnfold_engine import serving
from turnfold_protocol.archive import Hit, RecallResult
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.kernel import CallToolParams, CallToolResult
from turnfold_server.service.storage import RecordStore

_BLOCK = re.compile(r"b\d+")
_HANDLE = re.compile(r"(?<!\d)\d{15}(?!\d)")
_PAGE_CHARS = 24_000
_LEAST_PAGE_CHARS = 1000
_PAGE_CHARS_A_TOKEN = 0.4  # For each token of room, which makes a page about a tenth of the room.
_HITS = 8
_SNIPPET_CHARS = 400


def recall(records: RecordStore, key: str, handle: str, offset: int, limit: int | None) -> RecallResult:
    return page_of(records, key, stored(records, key, handle), offset, limit)


def stored(records: RecordStore, key: str, handle: str) -> serving.Original:
    """A view names a block beside its handle, so either will do."""
    handle = block_handle(records, key, handle) if _BLOCK.fullmatch(handle) else handle
    if (wanted := records.originals(key, [handle]).get(handle)) is None:
        raise _miss("handle", handle)
    return wanted


def page_of(records: RecordStore, key: str, wanted: serving.Original, offset: int, limit: int | None) -> RecallResult:
    held: dict[str, serving.Original] = {}
    found = {wanted.handle: wanted}
    while handles := {member.handle for each in found.values() for member in serving.members(each)} - held.keys():
        if (found := records.originals(key, handles)).keys() != handles:  # It has just been deleted.
            raise _miss("handle", wanted.handle)
        held |= found
    text = serving.recalled(wanted, held)
    end = offset + (limit or len(text))
    return RecallResult(text=text[offset:end], next_offset=end if end < len(text) else None, warnings=[])


def block_handle(records: RecordStore, key: str, block_id: str) -> str:
    handles = {f"b{number}": handle for number, handle in enumerate(records.load(key).record.kernel.blocks, 1)}
    if (handle := handles.get(serving.normalize_ref(block_id))) is None:
        raise _miss("block", block_id)
    return handle


def search(records: RecordStore, key: str, query: str, limit: int) -> list[Hit]:
    terms = serving.search_terms(query)
    return [serving.hit(found, terms) for found in records.search(key, terms, limit)] if terms else []


def _miss(kind: str, name: str) -> TurnfoldError:
    message = f"This conversation has no {kind} {name[:40]!r}. That is final: asking again will not find it."
    return TurnfoldError(ErrorCode.UNKNOWN_HANDLE, message)


def run_tool(records: RecordStore, cache: serving.ViewCache, params: CallToolParams) -> CallToolResult:
    """Runs a tool that only reads. A model's mistake is told to the model, never raised to the host."""
    texts = cache.texts(params.texts)
    if params.name == "recall":
        return _recall(records, params, texts, cache.last.options.window.room if cache.last else None)
    if params.name == "search_context":
        return _search(records, params, texts)
    return _said(
        texts("error.unknown-tool", name=serving.plain_name(params.name), names=", ".join(serving.TOOL_NAMES)),
        is_error=True,
    )


def _recall(records: RecordStore, params: CallToolParams, texts: serving.Texts, room: int | None) -> CallToolResult:
    name, offset = serving.named_arguments(params.arguments, "handle")
    if not name:
        return _said(texts("error.missing-argument", name="handle"), is_error=True)
    key = params.session_key
    page = min(_PAGE_CHARS, max(_LEAST_PAGE_CHARS, int(room * _PAGE_CHARS_A_TOKEN))) if room else _PAGE_CHARS
    try:
        digits = _HANDLE.search(name)
        wanted = stored(records, key, f"h{digits[0]}" if digits else serving.normalize_ref(name))
    except TurnfoldError as error:
        if error.code != ErrorCode.UNKNOWN_HANDLE:
            raise
        return _said(texts("recall.miss", handle=serving.plain_name(name)), is_error=True)
    if wanted.kind == "media" and wanted.text.startswith("data:"):  # Pages of base64 would only fill the context.
        return _said(texts("recall.file", handle=wanted.handle), is_error=True)
    found = page_of(records, key, wanted, offset, page)
    more = texts("recall.more", handle=wanted.handle, offset=found.next_offset) if found.next_offset else ""
    return _said(found.text + more or texts("recall.end"))


def _search(records: RecordStore, params: CallToolParams, texts: serving.Texts) -> CallToolResult:
    query, _ = serving.named_arguments(params.arguments, "query")
    if not query:
        return _said(texts("error.missing-argument", name="query"), is_error=True)
    hits = search(records, params.session_key, query, _HITS)
    lines = (f"{hit.handle} (at offset {hit.offset}): {serving.quoted(hit.snippet, _SNIPPET_CHARS)}" for hit in hits)
    return _said(texts("search.hits", hits="\n".join(lines)) if hits else texts("search.none"))


def _said(text: str, *, is_error: bool = False) -> CallToolResult:
    return CallToolResult(text=text, is_error=is_error, warnings=[])
