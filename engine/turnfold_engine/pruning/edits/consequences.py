"""The edits that other edits make necessary, because a later part leans on an earlier one.

- Bound reasoning is signed over everything before it, so an edit invalidates every later reasoning block.
- A citation names its source by a count over the whole request, so it must follow when sources leave the view.
- Some hosts answer a second read with a *pointer*, "unchanged, see the earlier result", which may have been pruned.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import msgspec

from turnfold_engine.base.parts import Kind, to_json
from turnfold_engine.base.plan import Edit, Plan
from turnfold_engine.history.history import History
from turnfold_engine.history.outcomes import is_pointer
from turnfold_engine.history.scans import Finding
from turnfold_engine.model_text import wording
from turnfold_engine.plans.sizes import cited_at
from turnfold_engine.pruning.edits.draft import Draft

_Source = tuple[int, int]  # a part's position, and the source's place among that part's sources


def first_change(earlier: Plan, draft: Draft, transcript_path: str) -> int | None:
    """The first position at which the draft's view differs from the earlier plan's."""
    changed = [at for at, _ in earlier.edits.items() ^ draft.edits.items()]
    before, after = ({(x.start if x.at is None else x.at, x.text) for x in own} for own in (earlier.notes, draft.notes))
    changed += [at for at, _ in before ^ after]
    cited = cited_at(earlier.edits, earlier.notes)
    if changed and cited is not None:
        has_moved = transcript_path != earlier.transcript_path or cited != cited_at(draft.edits, draft.notes)
        changed += [cited] * has_moved
    return min(changed, default=None)


def strip_reasoning(draft: Draft, position: int) -> None:
    """Removes all reasoning from a position on, even in the raw tail. A step loses all of its blocks or none."""
    for turn in draft.history.turns[draft.history.turn_at(position) :]:
        if (blocks := draft.shown(turn, Kind.REASONING)) and blocks[-1] >= position:
            draft.drop(blocks)


def void_bound_reasoning(earlier: Plan, draft: Draft, transcript_path: str) -> None:
    """Removes the reasoning that the draft invalidates. Call it after all other edits."""
    if draft.policy.bound and (changed := first_change(earlier, draft, transcript_path)) is not None:
        strip_reasoning(draft, changed)


def open_round_reasoning(draft: Draft) -> list[int]:
    """The reasoning that the model has produced since the live request, while it is still calling tools."""
    turns = draft.history.turns
    if not turns or not turns[-1].tools:
        return []
    return [at for turn in turns[(draft.live_request or 0) :] for at in draft.shown(turn, Kind.REASONING)]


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
