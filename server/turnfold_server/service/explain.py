"""Gathers from the store what `session/explain` needs, with credentials masked. It blocks."""

from msgspec.structs import replace

from turnfold_engine import serving
from turnfold_engine.base.credentials import mask
from turnfold_engine.base.hashing import HANDLE
from turnfold_engine.base.record import Record
from turnfold_protocol.session import ExplainParams, ExplainResult
from turnfold_server.service import archive
from turnfold_server.service.storage import RecordStore

_SNIPPET_CHARS = 200
_MASKED_CHARS = 5000  # Text is masked before it is cut, since half a credential may not look like one.


def explain(records: RecordStore, params: ExplainParams, record: Record) -> ExplainResult:
    key, query = params.session_key, params.query.strip()
    blocks = {f"b{number}" for number in range(1, len(record.kernel.blocks) + 1)}
    if HANDLE.fullmatch(query) or query in blocks:
        named = archive.stored(records, key, query)
        found = [(named, mask(archive.page_of(records, key, named, 0, _MASKED_CHARS).text)[:_SNIPPET_CHARS])]
    else:
        terms = serving.search_terms(query)
        hits = records.search(key, terms, params.limit) if terms else []
        found = [(each, serving.hit(each._replace(text=mask(each.text)), terms).snippet) for each in hits]
    result = serving.explain(record, found)
    return replace(
        result,
        notes=[replace(note, text=mask(note.text)) for note in result.notes],
        items=[replace(item, shown_as=item.shown_as and mask(item.shown_as)) for item in result.items],
    )
