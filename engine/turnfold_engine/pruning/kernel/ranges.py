"""Finds the ranges that the model may compress. Nudges and `compress` both use it, so an offered range is accepted."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from turnfold_engine.base.kernel_memory import Refs
from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Note
from turnfold_engine.history.turns import Turn
from turnfold_engine.metering.budget import Budget
from turnfold_engine.model_text import note_text
from turnfold_engine.model_text.kernel_texts import call_label, labelled, listing, range_line, range_name
from turnfold_engine.model_text.note_text import Rank
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import Fold, find_fold
from turnfold_protocol.kernel import KernelSettings

TOP_TIER = 3
_LISTED = 4
_PIECE_SHARE = 0.2  # a long stretch is offered in pieces of about this share of the room, cut at user prompts
_CHARS_PER_TOKEN = 4
_RECENT_MESSAGES, _RECENT_TOKENS, _RECENT_SHARE = 5, 5000, 0.2
_RANGE_CHARS, _RANGE_SHARE = 5000, 0.1
_LEAST_TOKENS = 200  # a block's frame and a short summary take about half of this


class Offer(NamedTuple):
    tier: int
    start_ref: str
    end_ref: str
    fold: Fold


class Ranges(NamedTuple):
    draft: Draft
    refs: Refs
    settings: KernelSettings
    budget: Budget

    @property
    def least_characters(self) -> int:
        return self._or_scaled(self.settings.min_compress_range, _RANGE_CHARS, _RANGE_SHARE * _CHARS_PER_TOKEN)

    def _or_scaled(self, stated: int | None, default: int, share: float) -> int:
        """In a small window, a default shrinks to a share of the room."""
        return min(default, int(share * self.budget.fit * self.budget.scale.slope)) if stated is None else stated

    @property
    def first_recent(self) -> int:
        """The number of the first of the recent turns, which cannot be compressed."""
        history, settings = self.draft.history, self.settings
        stated = settings.protect_recent_messages
        messages = max(1, self._or_scaled(None, _RECENT_MESSAGES, 1 / 2000)) if stated is None else stated
        position = history.starts[max(0, len(history.messages) - messages)]
        real_tokens = self._or_scaled(settings.protect_recent_tokens, _RECENT_TOKENS, _RECENT_SHARE)
        tokens = real_tokens / self.budget.scale.slope
        number = len(history.turns)
        while number and (tokens > 0 or history.turns[number - 1].end > position):
            number -= 1
            turn = history.turns[number]
            tokens -= sum(history.tokens[turn.start : turn.end])
        start = history.turn_start(number)
        return history.turn_at(next((note.start for note in self.draft.notes if note.start < start < note.end), start))

    def fold(self, first: int, end: int) -> Fold | None:
        """The fold of these turns, widened to cover any note that it overlaps. None if there is nothing to fold."""
        history = self.draft.history
        for note in self.draft.notes_within(history.turn_start(first), history.turn_start(end)):
            first, end = min(first, history.turn_at(note.start)), max(end, history.turn_at(note.end))
        found = find_fold(self.draft, max(first, self.draft.first_turn), end)
        return found if found and (found.steps or any(note.handle for note in found.notes)) else None

    def characters(self, fold: Fold) -> int:
        draft, parts = self.draft, self.draft.history.parts
        positions = [*fold.drops, *fold.edits, *fold.replies]
        texts = map(draft.text_at, positions)
        file_tokens = draft.tokens_at(at for at in positions if parts[at].media and at not in draft.edits)
        note_chars = sum(len(note.text) for note in fold.notes if note.handle)
        return sum(map(len, texts)) + note_chars + file_tokens * _CHARS_PER_TOKEN

    def offers(self) -> list[Offer]:
        """The ranges to offer, in the order of the tier of the block that each would make."""
        history, end = self.draft.history, self.first_recent
        notes = self.draft.notes[: bisect_right(self.draft.notes, history.turn_start(end), key=attrgetter("end"))]
        folds = [note for note in notes if note.is_fold]
        # A gap is the turns between two folds, and is numbered as the second. Most hold only the user's words.
        gaps = {}
        for number in sorted({bisect_right(folds, at, key=attrgetter("end")) for at in self._removable(notes, end)}):
            first = history.turn_at(folds[number - 1].end) if number else self.draft.first_turn
            gaps[number] = self._pieces(first, history.turn_at(folds[number].start) if number < len(folds) else end)
        found = [offer for gap in gaps.values() for offer in gap]

        # Neighbouring blocks of one tier can be merged, unless a range is offered between them.
        runs: list[list[Note]] = []
        for number, note in enumerate(folds):
            if 0 < note.tier < TOP_TIER:
                if not number or folds[number - 1].tier != note.tier or gaps.get(number):
                    runs.append([])
                runs[-1].append(note)
        return sorted(filter(None, [*found, *map(self._merge_offer, runs)]), key=attrgetter("tier"))

    def placeholders(self, offers: list[Offer]) -> dict[str, str]:
        return listing([(offer.start_ref, offer.end_ref) for offer in offers], map(self._describe, offers))

    def _describe(self, offer: Offer) -> str:
        name, steps = range_name(offer.start_ref, offer.end_ref), offer.fold.steps
        ends = [self._label(step) for step in steps[:1] + steps[-1:]]
        return range_line(name, round(offer.fold.tokens * self.budget.scale.slope), len(steps), *ends)

    def _label(self, step: Turn) -> str:
        draft, parts = self.draft, self.draft.history.parts
        if calls := draft.shown(step, Kind.CALL):
            return call_label(parts[calls[0]].name, draft.conventions.target(parts[calls[0]]))
        return labelled("your reply", " ".join(parts[at].text for at in draft.shown(step, Kind.REPLY)).strip())

    def _removable(self, notes: list[Note], end: int) -> Iterator[int]:
        """A position in each step, text from the host and list of calls that a new block could replace."""
        starts = map(self.draft.history.turn_start, self.draft.prunable_turns(end))
        yield from (at for at in starts if not any(note.is_fold for note in self.draft.notes_within(at, at + 1)))
        yield from (note.start for note in notes if note.kind == "tools")

    def _pieces(self, first: int, end: int) -> list[Offer]:
        if first >= end:
            return []
        history, cuts, tokens = self.draft.history, [first], 0
        prompts, position = self.draft.prompts, history.turn_start(first)
        for number in prompts[bisect_left(prompts, first) : bisect_left(prompts, end)]:
            tokens += sum(self.draft.tokens[position : history.turns[number].start])
            position = history.turns[number].end
            if tokens >= _PIECE_SHARE * self.budget.fit:
                cuts, tokens = [*cuts, number], 0
        pieces = [self._offer(start, stop) for start, stop in pairwise([*cuts, end])]
        if len(pieces) > 1 and not pieces[-1]:
            pieces[-2:] = [self._offer(cuts[-2], end)]
        return list(filter(None, pieces))

    def _offer(self, first: int, end: int) -> Offer | None:
        fold, history = self.fold(first, end), self.draft.history
        if fold is None or not self._is_worth_offering(fold):
            return None
        start_ref, end_ref = (self.refs.ref(history.index_of(at)) for at in (fold.start, fold.end - 1))
        return Offer(1, start_ref, end_ref, fold)

    def _merge_offer(self, blocks: list[Note]) -> Offer | None:
        history = self.draft.history
        # The blocks' steps have already left the view, so the fold need not list them.
        fold = Fold(blocks[0].start, blocks[-1].end, [], [], [], {}, [], None, blocks, self.draft.notes_tokens(blocks))
        if fold.start < history.turn_start(self.draft.first_turn) or not self._is_worth_offering(fold):
            return None
        return Offer(blocks[0].tier + 1, blocks[0].ref, blocks[-1].ref, fold)

    def _is_worth_offering(self, fold: Fold) -> bool:
        """Whether it has enough characters to be accepted, and enough tokens for a summary to save some."""
        entries = (entry for note in fold.notes for entry in note_text.read(note.text, note.ranks, 0))
        kept = sum(len(entry.text) for entry in entries if entry.rank in (Rank.USER, Rank.HOST, Rank.ACT, Rank.LINK))
        saved = fold.tokens - kept // _CHARS_PER_TOKEN
        return saved >= _LEAST_TOKENS and self.characters(fold) >= self.least_characters


def listed(offers: list[Offer]) -> list[Offer]:
    """The few largest offers, in history order. A weak model does worse with a long list."""
    return sorted(sorted(offers, key=lambda offer: -offer.fold.tokens)[:_LISTED], key=lambda offer: offer.fold.start)
