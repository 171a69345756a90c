"""The last resort: cuts the middle out of oversized results, and then truncates or removes older prompts."""

import re
from collections import Counter
from itertools import pairwise

from msgspec.structs import replace

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Edit
from turnfold_engine.history.facts import Fact
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.stubs import shrink, stub_input_and_result
from turnfold_engine.pruning.ladder.limits import least_reply_tokens
from turnfold_engine.pruning.ladder.stage import StageContext
from turnfold_engine.pruning.ladder.tuning import TUNING

_LEAST_TOKENS = 120  # of a clipped text
_SPARE_SHARE = 0.6  # results take only this share of the free room, so that the next step fits as well
_EXTRA_SHARE = 0.15  # this share of the room is freed beyond need, so user text is not truncated on every call
_PASTE_SHARE = 0.02  # A prompt counts for no more than this share of the room: a long paste is truncated instead.
_LEAST_SHARE = 0.15  # However small the room, the dialogue may have this share of it.
_LEAST_MACHINE_CHARS = 80  # A person too may repeat a shorter prompt, such as "go on".
_NUMBERS = re.compile(r"\d+")


def make_room(context: StageContext) -> None:
    """Where the user's words alone leave no room, they give way first. Then the model's work may still be kept."""
    draft, limits = context.draft, context.limits
    _remove_oldest_exchanges(context)
    turns = (draft.history.turns[number] for number in draft.turns_shown(0, len(draft.history.turns)))
    words = {at for turn in turns if turn.role != "step" for at in turn.positions} - draft.host_texts
    fit = limits.fit - limits.excess
    if limits.may_cut_prompts and (needed := draft.tokens_at(words | draft.protected) - fit) > 0:
        _truncate_user_text(draft, needed, int(fit * 2 * _EXTRA_SHARE))


def _remove_oldest_exchanges(context: StageContext) -> None:
    """Removes whole exchanges from a chat so long that its dialogue crowds the room.

    Prompts that a machine repeats go first, and then the oldest. The first prompt stays, since it sets the task.
    """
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


def clip(context: StageContext) -> None:
    """Leaves the draft unchanged unless clipping makes the view fit."""
    draft, fit = context.draft.copy(), context.limits.fit
    results = _clippable(draft)

    def min_size() -> int:
        return draft.size - sum(max(0, draft.tokens[at] - _LEAST_TOKENS) for at in results if not _is_stub(draft, at))

    if min_size() > fit:  # Code can be read again.
        draft.replace_notes([note for note in draft.notes if note.kind == "working-set"], [])
    for prune in (stub_input_and_result, shrink):
        facts = list(draft.answered(len(draft.history.turns)))
        for fact in sorted(facts, key=lambda fact: -_input_tokens(draft, fact)):
            if min_size() <= fit:
                break
            # The newest output is given up only for an input much larger than a clipped result, or among many calls.
            if _input_tokens(draft, fact) > 2 * _LEAST_TOKENS or len(facts) > 20:
                prune(draft, fact)
    if min_size() > fit and context.limits.may_cut_prompts and not draft.policy.bypass_summaries:
        _truncate_user_text(draft, min_size() - fit, int(fit * _EXTRA_SHARE))
    if min_size() > fit:
        return
    if draft.size > fit:
        _clip_evenly(draft, [at for at in results if not _is_stub(draft, at)], int((fit - min_size()) * _SPARE_SHARE))
    if draft.size <= fit:
        context.draft.adopt(draft)


def _input_tokens(draft: Draft, fact: Fact) -> int:
    return draft.tokens_at(at for at in fact.tool.positions if at != fact.tool.result)


def _is_stub(draft: Draft, position: int) -> bool:
    return position in draft.edits and draft.edits[position].action != "clip"


def _clippable(draft: Draft) -> list[int]:
    shown = (at for _, turn in draft.steps(len(draft.history.turns)) for at in draft.shown(turn, Kind.RESULT))
    parts = draft.history.parts
    from_host = sorted(at for at in draft.host_texts if parts[at].kind is not Kind.SYSTEM and not draft.is_dropped(at))
    return [at for at in (*shown, *from_host) if at not in draft.protected and not parts[at].fixed]


def _clip_evenly(draft: Draft, results: list[int], spare: int) -> None:
    """Small results stay whole, and the large ones share what those leave."""
    large = sorted((at for at in results if draft.tokens[at] > _LEAST_TOKENS), key=draft.tokens.__getitem__)
    for done, at in enumerate(large):
        allowed = _LEAST_TOKENS + spare // (len(large) - done)
        if draft.tokens[at] > allowed:
            draft.put(at, _clipped(draft, at, allowed))
        spare -= max(0, draft.tokens[at] - _LEAST_TOKENS)


def _clipped(draft: Draft, position: int, tokens: int) -> Edit:
    part, block_tokens = draft.history.parts[position], draft.history.reader.block_tokens
    handle = part.handle
    kept = len(part.text) * tokens // draft.history.tokens[position]
    while kept and (actual := block_tokens(wording.clipped(part.text, kept, handle))) > tokens:
        kept = min(kept * tokens // actual, kept * 9 // 10)
    return Edit("clip", wording.clipped(part.text, kept, handle))


def _truncate_user_text(draft: Draft, needed: int, extra: int) -> None:
    """Truncates older user content, largest first. The live request is spared."""
    history = draft.history
    end = history.turn_start(len(history.turns) if draft.live_request is None else draft.live_request)
    kinds = (Kind.PROSE, Kind.CONTEXT, Kind.ATTACHMENT)
    older = [
        at
        for at in range(history.turn_start(draft.first_turn), len(history.parts))
        if history.parts[at].kind in kinds and not history.parts[at].nested and not history.parts[at].fixed
        if at not in draft.live_positions and at not in draft.protected and at not in draft.host_texts
        if at < end or history.parts[at].kind is Kind.CONTEXT
    ]
    goal = draft.size - needed - extra
    for at in sorted(older, key=lambda at: -draft.tokens[at]):
        if draft.size > goal and (edit := _shortened(draft, at)) and draft.saving({at: edit}) > 0:
            draft.put(at, edit)


def _shortened(draft: Draft, position: int) -> Edit | None:
    part = draft.history.parts[position]
    if position in draft.edits:
        return None
    if part.media:
        return Edit("link", wording.attachment_stub(part.media.media_type, part.handle))
    return _clipped(draft, position, _LEAST_TOKENS) if draft.tokens[position] > 2 * _LEAST_TOKENS else None
