"""Spends part of the target on excerpts of what the other stages removed, since old content may still be in use."""

from collections.abc import Iterator

from turnfold_engine.base.plan import Line
from turnfold_engine.history.conventions import has_failed
from turnfold_engine.history.message import visible_text
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.protection import can_precede
from turnfold_engine.pruning.ladder.stage import StageContext
from turnfold_engine.pruning.ladder.working_set.choosing import Chooser, mention_scores, significant_lines
from turnfold_engine.pruning.ladder.working_set.names import Names
from turnfold_engine.pruning.ladder.working_set.note import working_set_note
from turnfold_engine.pruning.ladder.working_set.sources import Source, may_write, pieces, replaced_lines, source_at

_INDEX_SHARE = 0.15
_HEADING_TOKENS = 60
_LEAST_BUDGET = 200


def keep_working_set(context: StageContext) -> None:
    draft, limits, history = context.draft, context.limits, context.draft.history
    budget = limits.excerpts - _HEADING_TOKENS
    position = _place(draft, limits.working)
    if budget < _LEAST_BUDGET or position is None:
        return
    names = Names()
    sources, candidates = _candidates(context, names)
    edited_at, replaced = _edits(draft, min(sources, default=len(history.parts)), names)
    mentions = mention_scores(history, draft.conventions, names)
    chooser = Chooser(candidates, sources, mentions, names, history.reader.tokenizer.count)

    shown = "\n".join(_lasting_texts(draft, position))
    # Tokens beyond the target force the model's replies to be summarised, so only excerpts in use may take them.
    most, free = (int(tokens * (1 - _INDEX_SHARE)) for tokens in (budget, limits.target - draft.size - _HEADING_TOKENS))
    chosen, spent = chooser.excerpts(significant_lines(shown) | replaced, most, free)
    known = set(names.within("\n".join([shown, *(line.text for line in chosen)])))
    chosen += chooser.names(known, int(min(most, max(free, spent)) * _INDEX_SHARE / (1 - _INDEX_SHARE)))

    while chosen:
        note = working_set_note(draft, position, chosen, sources, edited_at)
        if (tokens := draft.notes_tokens([note])) <= limits.excerpts:
            draft.replace_notes([], [note])
            return
        chosen = chosen[: len(chosen) * limits.excerpts // tokens - 1]


def _place(draft: Draft, working: int) -> int | None:
    """The position for the working set's note: just before the newest steps, and after every other note."""
    history = draft.history
    settled = history.turn_at(draft.notes[-1].end) if draft.notes else 1
    numbers = range(max(working, settled), settled - 1, -1)
    return next((history.turn_start(n) for n in numbers if n < len(history.turns) and can_precede(history, n)), None)


def _candidates(context: StageContext, names: Names) -> tuple[dict[int, Source], list[Line]]:
    """Candidates come only from what the view showed until now, so nothing that was removed earlier comes back."""
    draft, before = context.draft, context.before
    lines = [line for note in before.notes if note.kind == "working-set" for line in note.lines]
    sources = {at: source for at in {line.position for line in lines} if (source := source_at(draft, at, names))}
    lines = [line for line in lines if line.position in sources and line.position in draft.edits]
    allowance = context.limits.fit  # of a long unseen history, only the newest part is searched
    for at in sorted(draft.edits.keys() - before.edits.keys(), reverse=True):
        if allowance > 0 and (source := source_at(draft, at, names)):
            sources[at] = source
            lines += pieces(draft, source)
            allowance -= draft.history.tokens[at]
    return sources, sorted(lines, key=lambda line: line.position)


def _edits(draft: Draft, start: int, names: Names) -> tuple[dict[str, int], set[str]]:
    """From a position on: where each file was last edited, and the lines that edits took out."""
    history, edited_at, replaced = draft.history, dict[str, int](), set[str]()
    for turn in history.turns[history.turn_at(start) :]:
        for call, result, _ in turn.tools:
            if call is None:
                continue
            part = history.parts[call]
            does = draft.conventions.kind(part)
            if does == "run" and may_write(command := draft.conventions.target(part)):
                edited_at |= dict.fromkeys(names.within(command), call)
            elif does == "edit" and (result is None or not has_failed(history.parts[result])):
                edited_at |= dict.fromkeys(names.within(draft.conventions.target(part)), call)
                replaced |= replaced_lines(part)
    return edited_at, replaced


def _lasting_texts(draft: Draft, position: int) -> Iterator[str]:
    """What the view will show even if the steps before a position are summarised."""
    for turn in draft.history.turns:
        for at in turn.positions:
            if at >= position or turn.role != "step" or at in draft.protected:
                yield draft.edits[at].text if at in draft.edits else visible_text(draft.history.parts[at])
