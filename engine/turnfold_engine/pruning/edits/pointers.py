"""Some hosts answer a second read with "unchanged, see the earlier result", not knowing that it has been pruned."""

from collections.abc import Iterator

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Edit
from turnfold_engine.history.history import History
from turnfold_engine.history.outcomes import is_pointer
from turnfold_engine.history.scans import Finding
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft


def pointers_from(history: History, position: int) -> list[int]:
    return [at for at, _ in history.scan(_pointers) if at >= position]


def _pointers(history: History, first: int) -> Iterator[Finding[None]]:
    return ((at, None) for at, part in history.parts_from(first) if part.kind is Kind.RESULT and is_pointer(part))


def resolve_pointers(draft: Draft, position: int, spare: int) -> None:
    """Gives each pointer from a position on the result that it points to, within `spare` tokens, or else its handle."""
    waiting = {at for at in pointers_from(draft.history, position) if at not in draft.edits and at not in draft.pinned}
    reads = {}
    for fact in draft.work.facts if waiting else ():
        at = fact.tool.result
        if fact.kind != "read" or at is None or fact.result.fixed:
            continue
        if not is_pointer(fact.result):
            reads[fact.target] = reads[fact.call.handle] = at if fact.has_worked else None
        elif at in waiting and (source := reads.get(fact.call.handle) or reads.get(fact.target)) in draft.edits:
            earlier, fits = draft.history.parts[source], draft.history.tokens[source] <= spare
            spare -= draft.history.tokens[source] * fits
            text = wording.resolved_pointer(fact.result.text, earlier.handle, earlier.text * fits)
            draft.put(at, Edit("feedback", text))
