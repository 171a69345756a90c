"""Counts a history's tokens once a plan's edits are applied."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import call
from typing import TypeAlias

from turnfold_engine.base.hashing import digest_of
from turnfold_engine.base.plan import Edit, Note, Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.history.counting.prices import ciphertext_tokens
from turnfold_engine.history.history import History
from turnfold_engine.history.message import PART_TOKENS, call_text, decode_message
from turnfold_engine.history.scans import Finding
from turnfold_engine.model_text.recovery import way_back

Shown: TypeAlias = tuple[int, bool]  # A part's tokens in the view, and whether it is in a step.

# The citation counts as at least this many tokens, so that the length of the transcript's path seldom changes a plan.
_CITATION_TOKENS = 96
_cached_count: Callable[[Callable[[str], int], str], int] = lru_cache(maxsize=2048)(call)


def edit_tokens(history: History, position: int, edit: Edit | None) -> int:
    if position < history.starts[history.first_seen]:
        return 0
    if edit is None or edit.action == "cite":
        return history.tokens[position]
    if edit.action == "trim":
        part = history.parts[position]
        return history.reader.block_tokens(call_text(part.name, decode_message(edit.text))) + ciphertext_tokens(part)
    if edit.action == "drop":
        return 0
    signature = ciphertext_tokens(history.parts[position]) if edit.action == "shorten" else 0
    return PART_TOKENS + own_count(history, edit.text) + signature


def shown_parts(history: History, edits: Mapping[int, Edit]) -> list[Finding[Shown]]:
    """The parts that are not dropped, which in a long history are few. Never change `edits` afterwards."""
    return history.scan(_shown_from, edits, history.first_seen)


def _shown_from(history: History, first: int, edits: Mapping[int, Edit], _first_seen: int) -> Iterator[Finding[Shown]]:
    """Their tokens depend on the first message that the provider reads."""
    for at in range(history.turn_start(first), len(history.parts)):
        if (edit := edits.get(at)) is None or edit.action != "drop":
            yield at, (edit_tokens(history, at, edit), history.turns[history.turn_at(at)].role == "step")


def note_tokens(history: History, note: Note) -> int:
    return notes_tokens(history, [note])


def notes_tokens(history: History, notes: Iterable[Note]) -> int:
    hidden = history.starts[history.first_seen]
    texts = [note.text for note in notes if (note.end if note.at is None else note.at + 1) > hidden]
    return sum(PART_TOKENS + own_count(history, text) for text in texts)


def own_count(history: History, text: str) -> int:
    """For Turnfold's own texts, which each attempt at a plan, kernel turn and new server would count again."""
    stored = history.counted.get(digest_of(text)) if history.counted else None
    return stored[0] if stored else _cached_count(history.reader.tokenizer.count, text)


def citation_tokens(history: History, transcript_path: str, policy: Policy) -> int:
    return max(_CITATION_TOKENS, own_count(history, way_back(transcript_path, policy.recovery)))


def cited_at(edits: Mapping[int, Edit], notes: Sequence[Note]) -> int | None:
    """The position of the text that cites the transcript: the first note, or else the first stub."""
    noted = [note.at for note in notes if note.handle and note.at is not None]
    return min(noted or (at for at, edit in edits.items() if edit.action in ("stub", "clip")), default=None)


def plan_tokens(history: History, plan: Plan) -> int:
    """The tokens in the view of the messages that the plan was made for."""
    end = history.starts[plan.length]
    return sum(tokens for at, (tokens, _) in shown_parts(history, plan.edits) if at < end) + _own_tokens(history, plan)


def tokens_by_kind(history: History, plan: Plan) -> dict[str, int]:
    totals = Counter({"turnfold": _own_tokens(history, plan)})
    for at, (tokens, _) in shown_parts(history, plan.edits):
        is_rewritten = at in plan.edits and plan.edits[at].action not in ("cite", "shorten")
        totals["turnfold" if is_rewritten else history.parts[at].kind.value] += tokens
    return dict((+totals).most_common())


def _own_tokens(history: History, plan: Plan) -> int:
    is_cited = any(note.handle for note in plan.notes) or cited_at(plan.edits, ()) is not None
    citation = citation_tokens(history, plan.transcript_path, plan.policy) if is_cited else 0
    return citation + notes_tokens(history, plan.notes)


def images_shown(history: History, edits: Mapping[int, Edit]) -> int:
    """Counts the attachments of any kind that a view still carries, since providers limit them together."""
    return sum(at not in edits for at in history.attachments if at >= history.starts[history.first_seen])
