"""Reads from a conversation's archive. Every function blocks."""

import re

from turnfold_engine.plans import archive
from turnfold_engine.pruning.kernel.repair import normalize_ref
from turnfold_engine.serving.search import hit, search_terms
from turnfold_protocol.archive import Hit, RecallResult
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.service.storage import RecordStore

_BLOCK = re.compile(r"b\d+")


def recall(records: RecordStore, key: str, handle: str, offset: int, limit: int | None) -> RecallResult:
    return page_of(records, key, stored(records, key, handle), offset, limit)


def stored(records: RecordStore, key: str, handle: str) -> archive.Original:
    """A view names a block beside its handle, so either will do."""
    handle = block_handle(records, key, handle) if _BLOCK.fullmatch(handle) else handle
    if (wanted := records.originals(key, [handle]).get(handle)) is None:
        raise _miss("handle", handle)
    return wanted


def page_of(records: RecordStore, key: str, wanted: archive.Original, offset: int, limit: int | None) -> RecallResult:
    handles = {member.handle for member in archive.members(wanted)}
    if (held := records.originals(key, handles)).keys() != handles:  # the conversation was deleted meanwhile
        raise _miss("handle", wanted.handle)
    text = archive.recalled(wanted, held)
    end = offset + (limit or len(text))
    return RecallResult(text=text[offset:end], next_offset=end if end < len(text) else None, warnings=[])


def block_handle(records: RecordStore, key: str, block_id: str) -> str:
    handles = {f"b{number}": handle for number, handle in enumerate(records.load(key).record.kernel.blocks, 1)}
    if (handle := handles.get(normalize_ref(block_id))) is None:
        raise _miss("block", block_id)
    return handle


def search(records: RecordStore, key: str, query: str, limit: int) -> list[Hit]:
    terms = search_terms(query)
    return [hit(found, terms) for found in records.search(key, terms, limit)] if terms else []


def _miss(kind: str, name: str) -> TurnfoldError:
    message = f"This conversation has no {kind} {name[:40]!r}. That is final: asking again will not find it."
    return TurnfoldError(ErrorCode.UNKNOWN_HANDLE, message)
