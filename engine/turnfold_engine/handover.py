"""For a host that cuts its own history: where to cut, and the text that stands for what goes."""

from collections import Counter

from turnfold_engine import wording
from turnfold_engine.archive import label, original
from turnfold_engine.decision import Proposal
from turnfold_engine.editing.draft import Draft
from turnfold_engine.editing.folding import fold_with_digest, survey
from turnfold_engine.ladder.limits import limits_of
from turnfold_engine.ladder.planner import Climbed
from turnfold_engine.parts import Kind
from turnfold_engine.plans.plan import DROP, Edit
from turnfold_engine.standing import Served, Standing, draft_of

_PROSE_SHARE = 0.5  # of the room; past it, the longest of the user's older texts are clipped
_CLIPPED_CHARS = 600


def propose_cut(standing: Standing, transcript_path: str) -> Proposal | None:
    """A plan that folds all before the cut, which is its raw tail. None when there is nothing to cut."""
    draft = draft_of(standing.served, standing.policy, transcript_path)
    draft.replace_notes([note for note in draft.notes if note.kind == "nudge"], [])
    if not draft.history.turns:
        return None
    limits = limits_of(draft, standing.budget)
    # Asked to cut a short history, the host still wants it cut.
    fold, cut = None, 0
    for wanted in (limits.working, draft.live_request or 0, len(draft.history.turns) - 1):
        if fold is None:
            fold = survey(draft, draft.first_turn, cut := _whole_messages(draft, wanted))
    if fold is None:
        return None
    fold_with_digest(draft, fold, "prefix", limits.notes)
    _shorten_prose(draft, draft.history.turn_start(cut), int(_PROSE_SHARE * limits.fit))
    return Proposal("forced", Climbed(draft, limits.from_turn(cut), Counter()), transcript_path)


def handover_text(served: Served) -> str:
    """What the view shows before the cut, as one text. System messages are the host's to keep."""
    history, plan, _ = served
    end = history.starts[plan.tail]
    entries = [(note.end - 0.5, note.text) for note in plan.notes if note.start < end]
    for at in range(history.starts[history.first_seen], end):
        part, edit = history.parts[at], plan.edits.get(at)
        if (
            edit != DROP
            and part.kind not in (Kind.SYSTEM, Kind.REASONING)
            and (text := edit.text if edit else part.text)
        ):
            is_prose = part.kind in (Kind.PROSE, Kind.CONTEXT)
            entries.append((at, wording.handed_over(label(history, at).partition(": ")[2], text, verbatim=is_prose)))
    texts = [text for _, text in sorted(entries)]
    return "\n\n".join([wording.HANDOVER, *texts]) + wording.citation(plan.transcript_path)


def _whole_messages(draft: Draft, number: int) -> int:
    """The nearest earlier turn that a history can begin with."""
    history = draft.history
    while number:
        start = history.turn_start(number)
        is_tied = number - 1 in draft.anchored and history.turns[number - 1].loose_ends
        if history.starts[history.index_of(start)] == start and not is_tied:
            break
        number -= 1
    return number


def _shorten_prose(draft: Draft, end: int, allowance: int) -> None:
    history = draft.history
    live = history.turns[draft.live_request].positions if draft.live_request is not None else ()
    for at in range(end):
        part = history.parts[at]
        if part.media and at not in draft.edits:  # a summary is only text
            draft.put(at, Edit("link", wording.attachment_stub(part.media.media_type, original(part).handle)))
        elif part.kind in (Kind.PROSE, Kind.CONTEXT) and (earlier := wording.without_handed_work(part.text)):
            draft.put(
                at, Edit("clip", f"{earlier}\n{wording.stub(f'an earlier summary; recall {original(part).handle}')}")
            )
    prose = [at for at in range(end) if history.parts[at].kind in (Kind.PROSE, Kind.CONTEXT) and at not in live]
    for at in sorted(prose, key=lambda at: -draft.weights[at]):
        if draft.weight(prose) <= allowance or len(history.parts[at].text) < 2 * _CLIPPED_CHARS:
            return
        part = history.parts[at]
        draft.put(at, Edit("clip", wording.clipped(part.text, _CLIPPED_CHARS, original(part).handle)))
