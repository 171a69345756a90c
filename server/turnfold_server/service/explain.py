"""Gathers from the store what `session/explain` needs. It blocks."""

from turnfold_engine import serving
from turnfold_engine.base.hashing import HANDLE
from turnfold_engine.base.record import Record
from turnfold_protocol.session import ExplainParams, ExplainResult
from turnfold_server.service import archive
from turnfold_server.service.storage import RecordStore

_SNIPPET_CHARS = 200


def explain(records: RecordStore, params: ExplainParams, record: Record) -> ExplainResult:
    key, query = params.session_key, params.query.strip()
    blocks = {f"b{number}" for number in range(1, len(record.kernel.blocks) + 1)}
    if HANDLE.fullmatch(query) or query in blocks:
        named = archive.stored(records, key, query)
        found = [(named, archive.page_of(records, key, named, 0, _SNIPPET_CHARS).text)]
    else:
        terms = serving.search_terms(query)
        hits = records.search(key, terms, params.limit) if terms else []
        found = [(each, serving.hit(each, terms).snippet) for each in hits]
    ranges = records.originals(key, serving.ranges_needed(record)) if found else {}
    return serving.explain(record, found, ranges)
