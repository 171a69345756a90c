"""What the page shows of a conversation: the state of each message in a view, and examples of them.

Pages get shared, so nothing that is quoted here holds a credential.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Kind, Part, to_json
from turnfold_engine.base.plan import DROP, Plan
from turnfold_engine.history.history import History
from turnfold_engine.history.message import Message
from turnfold_server.log_tools.simulation.recording import Recording, Term, TermKind, part_text
from turnfold_server.log_tools.simulation.results import Change, MessageState, Miss
from turnfold_server.log_tools.simulation.scorer import RequestScore

_QUOTED_CHARS = 160
_MASKED_CHARS = 4000  # A credential is recognised only if it is whole.
_EXAMPLES = 8  # of each kind
_EXAMPLES_PER_REQUEST = 2  # or the lines of one long edit would be all that is shown


def preview(message: Message) -> str:
    """The start of a message. Reasoning is quoted only where there is nothing else."""
    spoken = [part for part in message.parts if part.kind is not Kind.REASONING] or message.parts
    return _truncate(" · ".join(filter(None, map(_part_preview, spoken))))


def miss_examples(recording: Recording, scores: Sequence[RequestScore]) -> list[Miss]:
    """A sample of the terms that views lacked, with the most often missed first."""
    requests: dict[Term, list[int]] = {}
    for number, score in enumerate(scores):
        for term in sorted(score.missed):
            requests.setdefault(term, []).append(number)
    chosen: list[Term] = []
    of_kind, of_request = Counter[TermKind](), Counter[tuple[TermKind, int]]()
    for term in sorted(requests, key=lambda term: -len(requests[term])):
        kind, first = term[0], requests[term][0]
        is_wanted = of_kind[kind] < _EXAMPLES and of_request[kind, first] < _EXAMPLES_PER_REQUEST
        if is_wanted and not _is_secret(recording, term):
            chosen.append(term)
            of_kind[kind] += 1
            of_request[kind, first] += 1
    return [_miss(recording, term, requests[term]) for term in chosen]


def _is_secret(recording: Recording, term: Term) -> bool:
    """Whether it is masked anywhere. A term alone may be a bare password, or a piece of a key."""
    holders = (content for content in map(recording.content, recording.raws) if term in content.terms)
    texts = (text for content in holders for text in (content.text, *map(_arguments, content.parts)))
    return any(mask(text).count(term[1]) < text.count(term[1]) for text in texts if term[1] in text)


def _arguments(part: Part) -> str:
    """A call's arguments with their names, which may be all that shows a value to be secret."""
    if not isinstance(part.input, dict):
        return part_text(part) if part.kind is Kind.CALL else ""
    return ", ".join(f"{name}={to_json(value)}" for name, value in part.input.items())


def _miss(recording: Recording, term: Term, requests: list[int]) -> Miss:
    earlier = reversed(range(recording.reply_indexes[requests[0]]))
    source = next(index for index in earlier if term in recording.content(recording.raws[index]).terms)
    return Miss(kind=term[0], text=_truncate(term[1]), times=len(requests), first_request=requests[0], message=source)


def _part_preview(part: Part) -> str:
    if part.media:
        return f"[{part.media.media_type}]"
    whole = _arguments(part) if part.kind is Kind.CALL else part.text
    text = " ".join(mask(whole[:_MASKED_CHARS])[: 4 * _QUOTED_CHARS].split())
    if part.kind is Kind.CALL:
        return f"{part.name}({text})"
    return "[reasoning]" if part.kind is Kind.REASONING and not text else text


def _truncate(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARS else f"{text[: _QUOTED_CHARS - 1]}…"


class MessageStates:
    def __init__(self, history: History) -> None:
        self._history = history
        self._current: dict[int, MessageState] = {}
        self.changes: list[Change] = []

    def update(self, plan: Plan, request: int) -> None:
        for index, state in enumerate(_states_under(plan, self._history)):
            if state != self._current.get(index, "kept"):
                self._current[index] = state
                self.changes.append(Change(index, request, state))


def _states_under(plan: Plan, history: History) -> Iterator[MessageState]:
    folded = {at for note in plan.notes if note.is_fold for at in range(note.start, note.end)}
    for index in range(plan.length):
        positions = range(history.starts[index], history.starts[index + 1])
        edits = [plan.edits.get(at) for at in positions]
        if all(edit == DROP for edit in edits):
            yield "removed" if folded.isdisjoint(positions) else "summarized"
        else:
            yield "kept" if all(edit is None for edit in edits) else "shortened"
