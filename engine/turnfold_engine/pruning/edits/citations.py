"""A citation names its source by a count over the whole request, so it must follow when sources leave the view."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from turnfold_engine.base.parts import to_json
from turnfold_engine.base.plan import Edit, Plan
from turnfold_engine.history.history import History
from turnfold_engine.pruning.edits.draft import Draft

_Source = tuple[int, int]  # a part's position, and the source's place among that part's sources


def renumber_citations(earlier: Plan, draft: Draft) -> None:
    """Points each citation at its source in the draft's view, or removes it if the source has left.

    The numbers to start from are those of the earlier plan's view, which is what the model saw when it wrote them.
    """
    history = draft.history
    citing = [at for at, _ in history.having("citations") if not draft.is_dropped(at)]
    if not citing:
        return
    before, after = _sources_shown(history, earlier.edits), _sources_shown(history, draft.edits)
    new_numbers = {source: number for series in after.values() for number, source in enumerate(series)}

    def renumbered(series: str, number: int | None) -> int | None:
        if number is None or not 0 <= number < len(before[series]):
            return number
        return new_numbers.get(before[series][number])

    for at in citing:
        citations, edit = history.parts[at].citations, earlier.edits.get(at)
        written = [citation.number for citation in citations]
        shown = msgspec.json.decode(edit.text) if edit and edit.action == "cite" else written
        numbers = [renumbered(citation.series, number) for citation, number in zip(citations, shown, strict=True)]
        if numbers != shown:
            draft.put(at, Edit("cite", to_json(numbers)))


def _sources_shown(history: History, edits: Mapping[int, Edit]) -> dict[str, list[_Source]]:
    shown = defaultdict(list)
    for at, part in enumerate(history.parts):
        if part.sources and at not in edits:
            for place, series in enumerate(part.sources):
                shown[series].append((at, place))
    return shown
