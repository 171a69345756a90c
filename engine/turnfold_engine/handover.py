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
_WORDS = (Kind.PROSE, Kind.CONTEXT)
_EARLIER = "an earlier summary; recall"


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
    _make_text_only(draft, draft.history.turn_start(cut))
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
            is_prose = part.kind in _WORDS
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


def _make_text_only(draft: Draft, end: int) -> None:
    """Files become handles, and so do the summaries in an earlier handover, which would otherwise pile up."""
    for at, part in enumerate(draft.history.parts[:end]):
        if part.media and at not in draft.edits:
            draft.put(at, Edit("link", wording.attachment_stub(part.media.media_type, original(part).handle)))
        elif part.kind in _WORDS and (earlier := wording.without_handed_work(part.text)):
            # The new handle leads to the older ones.
            lines = [line for line in earlier.split("\n") if not (wording.is_stub(line) and _EARLIER in line)]
            draft.put(at, Edit("clip", "\n".join([*lines, wording.stub(f"{_EARLIER} {original(part).handle}")])))


def _shorten_prose(draft: Draft, end: int, allowance: int) -> None:
    """The longest first, and by no more than is needed."""
    history = draft.history
    live = history.turns[draft.live_request].positions if draft.live_request is not None else ()
    prose = [at for at in range(end) if history.parts[at].kind in _WORDS and at not in live]
    excess = draft.weight(prose) - allowance
    for at in sorted(prose, key=lambda at: -draft.weights[at]):
        text, weight = draft.edits[at].text if at in draft.edits else history.parts[at].text, draft.weights[at]
        if excess <= 0 or len(text) < 2 * _CLIPPED_CHARS:
            return
        kept = max(_CLIPPED_CHARS, len(text) * (weight - excess) // weight - _CLIPPED_CHARS)
        draft.put(at, Edit("clip", wording.clipped(text, kept, original(history.parts[at]).handle)))
        excess -= weight - draft.weights[at]
