"""Removes whole exchanges from a chat so long that its dialogue crowds the room."""

import re
from collections import Counter
from itertools import pairwise

from msgspec.structs import replace

from turnfold_engine.base.parts import Kind
from turnfold_engine.pruning.ladder.limits import least_reply_tokens
from turnfold_engine.pruning.ladder.stage import StageContext
from turnfold_engine.pruning.ladder.tuning import TUNING

_PASTE_SHARE = 0.02  # A prompt counts for no more than this share of the room: a long paste is truncated instead.
_LEAST_SHARE = 0.15  # However small the room, the dialogue may have this share of it.
_LEAST_MACHINE_CHARS = 80  # A person too may repeat a shorter prompt, such as "go on".
_NUMBERS = re.compile(r"\d+")


def remove_oldest_exchanges(context: StageContext) -> None:
    """Prompts that a machine repeats go first, and then the oldest. The first prompt stays, since it sets the task."""
    draft, limits, history = context.draft, context.limits, context.draft.history
    turns, room = history.turns, limits.fit - limits.excess
    # An exchange begins with the first of the user's turns in a row, and runs up to the next such.
    later = draft.turns_shown(draft.first_turn + 1, len(turns))
    openings = [n for n in later if turns[n].role == "user" and turns[n - 1].role == "step"]
    prompts = set(draft.prompts)
    starts = [first for first, end in pairwise([*openings, len(turns)]) if not prompts.isdisjoint(range(first, end))]
    exchanges = {}
    for first, end in pairwise(starts):
        shown = draft.turns_shown(first, end)
        outside_steps = (at for n in shown if turns[n].role != "step" for at in turns[n].positions)
        words = [at for at in outside_steps if at not in draft.host_texts]
        size = min(draft.tokens_at(words), int(room * _PASTE_SHARE)) + least_reply_tokens(draft, turns[shown[-1]])
        exchanges[first] = end, shown, words, size
    remaining = sum(size for *_, size in exchanges.values())
    system = draft.tokens_at(history.preamble)
    # Reasoning that a reply requires can crowd the room, but the user's words do not give way to it any sooner.
    closing = (turns[shown[-1]] for _, shown, *_ in exchanges.values() if draft.policy.required)
    reasoning = draft.tokens_at(at for turn in closing for at in draft.shown(turn, Kind.REASONING))
    most = min(room * TUNING.crowded, max(room - system - TUNING.working, room * _LEAST_SHARE) + reasoning)
    # Short prompts do not make room for the work while one old paste takes more than all of them.
    paste = max((draft.tokens[at] for _, _, words, _ in exchanges.values() for at in words), default=0)
    if remaining <= (most if paste <= remaining else room * TUNING.crowded):
        return

    texts = {
        first: _NUMBERS.sub("", "".join(map(draft.text_at, words))) for first, (_, _, words, _) in exchanges.items()
    }
    times = Counter(texts.values())
    repeated = {first for first, text in texts.items() if times[text] > 2 and len(text) >= _LEAST_MACHINE_CHARS}
    for first in sorted(exchanges, key=lambda first: first not in repeated):
        end, shown, words, size = exchanges[first]
        if first not in repeated and remaining <= most * TUNING.uncrowded:
            break
        steps = {number for number in shown if turns[number].role == "step"}
        is_plain = all(turns[n].role == "step" or n in prompts or draft.is_host_turn(n) for n in shown)
        is_free = is_plain and draft.protected.isdisjoint(words)
        if end <= limits.tail and is_free and draft.leaving_together(steps) == steps:
            draft.drop(at for number in shown for at in turns[number].positions)
            remaining -= size
            # A block cannot say that prompts are gone, so the next note takes its summary in.
            blocks = [x for x in draft.notes_within(turns[first].start, turns[end].start) if x.kind == "block"]
            draft.replace_notes(blocks, [replace(block, kind="prefix", tier=0, ref="") for block in blocks])
