"""Reads a conversation's archive, for the host and for the model's tools. Every function blocks."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine import serving
from turnfold_engine.base.credentials import MARKER, mask
from turnfold_engine.base.originals import SOURCES_TERM, Original, Source, members
from turnfold_protocol.archive import Hit, RecallResult, SearchParams, SearchResult
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.kernel import CallToolParams, CallToolResult
from turnfold_server.service import ranking
from turnfold_server.service.archive_texts import hit_line, readable
from turnfold_server.service.sources import Sources
from turnfold_server.service.storage import RecordStore
from turnfold_server.service.tool_definitions import TOOL_NAMES

_BLOCK = re.compile(r"b\d+")
_HANDLE = re.compile(r"(?<!\d)\d{15}(?!\d)")
# A page is measured in bytes, which follow tokens more closely than characters do in most scripts.
_PAGE_BYTES = 24_000
_LEAST_PAGE_BYTES = 1000
_PAGE_BYTES_A_TOKEN = 0.4  # For each token of room, which makes a page about a tenth of the room.
_HITS = 8
_MOST_HITS = 1000


class _Found(NamedTuple):
    original: Original
    sources: list[Source]


def recall(records: RecordStore, key: str, handle: str, offset: int, limit: int | None) -> RecallResult:
    return page_of(records, key, stored(records, key, handle), offset, limit)


def stored(records: RecordStore, key: str, handle: str) -> Original:
    """A view names a block beside its handle, so either will do."""
    handle = block_handle(records, key, handle) if _BLOCK.fullmatch(handle) else handle
    if (wanted := records.originals(key, [handle]).get(handle)) is None:
        raise _miss("handle", handle)
    return wanted


def page_of(records: RecordStore, key: str, wanted: Original, offset: int, limit: int | None) -> RecallResult:
    text = _text_of(records, key, wanted, str)
    end = offset + (limit or len(text))
    return RecallResult(text=text[offset:end], next_offset=end if end < len(text) else None, warnings=[])


def _text_of(records: RecordStore, key: str, wanted: Original, shown: Callable[[str], str]) -> str:
    held: dict[str, Original] = {}
    found = {wanted.handle: wanted}
    while handles := {member.handle for each in found.values() for member in members(each)} - held.keys():
        if (found := records.originals(key, handles)).keys() != handles:  # It has just been deleted.
            raise _miss("handle", wanted.handle)
        held |= found
    if wanted.kind != "range":
        return shown(wanted.text)
    entries, waiting = [], members(wanted)[::-1]
    while waiting:
        member = waiting.pop()
        if (each := held[member.handle]).kind == "range":
            waiting += members(each)[::-1]
        else:
            entries.append(serving.entry(member.label, each._replace(text=shown(each.text))))
    return "".join(entries)


def block_handle(records: RecordStore, key: str, block_id: str) -> str:
    handles = {f"b{number}": handle for number, handle in enumerate(records.load(key).record.kernel.blocks, 1)}
    if (handle := handles.get(serving.normalize_ref(block_id))) is None:
        raise _miss("block", block_id)
    return handle


def answer(records: RecordStore, params: SearchParams) -> SearchResult:
    terms, key = ranking.search_terms(params.query), params.session_key
    found = _find(records, key, terms, params.limit + 1)
    held = _related(records, key, found[: params.limit], terms)
    hits = [ranking.hit_in(original, terms, sources, held) for original, sources in found[: params.limit]]
    return SearchResult(hits=hits, warnings=[], more=len(found) > len(hits))


def _find(records: RecordStore, key: str, terms: Sequence[str], limit: int) -> list[_Found]:
    """The calls of a tool that the query names, then the texts that match, then the calls of tools named in part."""
    if not terms:
        return []
    listed = _sources(records, key)
    named, partly_named = (_inputs(records, key, calls, limit) for calls in ranking.calls_named(listed, terms))
    texts = [each for each in records.search(key, terms, limit) if each.kind == "text"]
    originals = {each.handle: each for each in (*named, *texts, *partly_named)}
    found = [_Found(each, listed.having(handle)) for handle, each in originals.items()]
    whole = [
        each for each in found if ranking.has_all(f"{ranking.described(each.sources)} {each.original.text}", terms)
    ]
    return (whole or found)[:limit]


def _sources(records: RecordStore, key: str) -> Sources:
    return Sources(records.search(key, [SOURCES_TERM], _MOST_HITS))


def _inputs(records: RecordStore, key: str, calls: list[Source], limit: int) -> list[Original]:
    """The input of each call, or its result if only that has left the view."""
    pairs = list({call.input or call.output: call.output for call in calls}.items())[:limit]
    held = records.originals(key, {handle for pair in pairs for handle in pair}) if pairs else {}
    return [found for first, second in pairs if (found := held.get(first) or held.get(second))]


def _related(records: RecordStore, key: str, found: list[_Found], terms: Sequence[str]) -> dict[str, Original]:
    """The hits, with the archived inputs and results of their calls."""
    held = {each.original.handle: each.original for each in found}
    calls = [call for each in found for call in ranking.calls_to_show(each.sources, terms)]
    others = {handle for call in calls for handle in (call.input, call.output) if handle} - held.keys()
    return held | records.originals(key, others) if others else held


def _miss(kind: str, name: str) -> TurnfoldError:
    message = f"This conversation has no {kind} {name[:40]!r}. That is final: asking again will not find it."
    return TurnfoldError(ErrorCode.UNKNOWN_HANDLE, message)


def run_tool(records: RecordStore, cache: serving.ViewCache, params: CallToolParams) -> CallToolResult:
    """Runs a tool that only reads. A model's mistake is told to the model, never raised to the host."""
    texts = cache.texts(params.texts)
    if params.name == "recall":
        return _recall(records, params, texts, _page_bytes(records, cache, params.session_key))
    if params.name == "search_context":
        return _search(records, params, texts, _page_bytes(records, cache, params.session_key))
    return _said(
        texts("error.unknown-tool", name=serving.plain_name(params.name), names=", ".join(TOOL_NAMES)),
        is_error=True,
    )


def _page_bytes(records: RecordStore, cache: serving.ViewCache, key: str) -> int:
    """A server that has made no view goes by the last plan's trigger, which is never above the room."""
    if cache.last:
        room = cache.last.options.window.room
    else:
        room = _sources(records, key).trigger or next((plan.trigger for plan in records.load(key).record.plans), 0)
    return min(_PAGE_BYTES, max(_LEAST_PAGE_BYTES, int(room * _PAGE_BYTES_A_TOKEN))) if room else _PAGE_BYTES


def _recall(records: RecordStore, params: CallToolParams, texts: serving.Texts, page_bytes: int) -> CallToolResult:
    name, offset = serving.named_arguments(params.arguments, "handle")
    if not name:
        return _said(texts("error.missing-argument", name="handle"), is_error=True)
    key = params.session_key
    try:
        digits = _HANDLE.search(name)
        wanted = stored(records, key, f"h{digits[0]}" if digits else serving.normalize_ref(name))
    except TurnfoldError as error:
        if error.code != ErrorCode.UNKNOWN_HANDLE:
            raise
        return _said(texts("recall.miss", handle=serving.plain_name(name)), is_error=True)
    if wanted.kind == "media" and wanted.text.startswith("data:"):  # Pages of base64 would only fill the context.
        return _said(texts("recall.file", handle=wanted.handle), is_error=True)
    text = _text_of(records, key, wanted, readable)
    page = text[offset : offset + page_bytes].encode()[:page_bytes].decode(errors="ignore")
    if offset + len(page) >= len(text):
        return _said(page or texts("recall.end"))
    page = page[: page.rfind("\n", len(page) * 9 // 10) + 1] or page
    return _said(page + texts("recall.more", handle=wanted.handle, offset=offset + len(page)))


def _search(records: RecordStore, params: CallToolParams, texts: serving.Texts, page_bytes: int) -> CallToolResult:
    query, skipped = serving.named_arguments(params.arguments, "query")
    if not query:
        return _said(texts("error.missing-argument", name="query"), is_error=True)
    terms, key = ranking.search_terms(query), params.session_key
    found = _find(records, key, terms, min(skipped, _MOST_HITS) + _HITS + 1)[skipped:]
    held = _related(records, key, found[:_HITS], terms)
    lines: list[str] = []
    for each in found[:_HITS]:
        line = _hit_line(each, terms, held)
        if (page_bytes := page_bytes - len(line.encode())) < 0 and lines:
            break
        lines.append(line)
    if not lines:
        return _said(texts("search.none"))
    more = f"\n{texts('search.more', offset=skipped + len(lines))}" if len(found) > len(lines) else ""
    return _said(texts("search.hits", hits="\n".join(lines)) + more)


def _hit_line(found: _Found, terms: Sequence[str], held: dict[str, Original]) -> str:
    """The offset is one in the text that the `recall` tool gives."""
    text = readable(found.original.text)
    hit = masked(ranking.hit_in(found.original._replace(text=text), terms, found.sources, held), text, terms)
    hit = replace(hit, snippet=ranking.cut_record(text, terms, serving.shortened) or hit.snippet)
    results = {call.result for call in hit.calls if call.result and call.result != hit.handle}
    return hit_line(hit, {each: mask(readable(held[each].text[:_PAGE_BYTES])) for each in results})


def masked(hit: Hit, text: str, terms: Sequence[str]) -> Hit:
    """The snippet is taken anew from the masked text, since a part of a credential may not be known as one."""
    if (safe := mask(text)) is text:
        return hit
    line = text.count("\n", 0, hit.offset)
    start, end = ranking.matching_span(safe, terms) if ranking.has_all(safe, terms) else (0, 0)
    if not end:  # A term is in the credential. Masking keeps the lines, so the hit's own line can be found.
        start, end = ranking.matching_span(safe := safe.split("\n")[line], [*terms, MARKER])
    return replace(hit, snippet=safe[start:end])


def _said(text: str, *, is_error: bool = False) -> CallToolResult:
    return CallToolResult(text=text, is_error=is_error, warnings=[])
