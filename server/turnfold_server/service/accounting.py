"""Works out what one call adds to a conversation's `Activity`.

The baseline is the host's own compaction. Without Turnfold a host sends its history until that nearly fills the room,
has its model write a summary, and starts again from there. Its context is then a sawtooth in the length of the
history, so each call can be priced alone, by any server. Both sides are taken to keep the prompt cache warm.
"""

import re
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from itertools import chain, islice, pairwise, takewhile
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Kind
from turnfold_engine.serving.cache import HeldView
from turnfold_protocol.compact import HandoverResult, ProcessParams, ViewResult
from turnfold_protocol.kernel import CompressResult
from turnfold_server.service.activity import BASELINE, NO_ACTIVITY, Activity, Bill, Label, Tally
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources

_RECENT_STEPS = 20  # Their mean size is taken for that of the steps to come.
_OPENING_MESSAGES = 20
_MASKED_CHARS, _PROMPT_CHARS, _NAME_CHARS = 4000, 200, 500
_HOST_TEXT = re.compile(r"(?s)\s*(?:<([\w-]+)[^<>]*>.*?</\1>\s*)*(?:# AGENTS\.md instructions.*)?")


class Sawtooth(NamedTuple):
    """The context of a host that compacts by itself, in tokens."""

    overhead: int  # The system prompt and tools, which stay in the cache.
    summary: int
    top: int

    @classmethod
    def under(cls, top: int, overhead: int) -> "Sawtooth":
        top = max(top, 2)
        return cls(min(overhead, top // 2), min(BASELINE.summary_tokens, top // 10), top)

    @property
    def bottom(self) -> int:
        return self.overhead + self.summary

    @property
    def compaction(self) -> Bill:
        """The model reads the context and writes the summary, which the next request adds to the cache."""
        return Bill(self.top, self.summary, self.summary)

    def request(self, history: int, newest: int) -> Bill:
        """For a history of which the last `newest` tokens came since the request before."""
        compactions, size = self._at(history)
        if compactions == self._at(history - newest)[0]:
            return Bill(size - newest, newest)
        return self.compaction.plus(Bill(self.overhead, size - self.bottom))

    def _at(self, history: int) -> tuple[int, int]:
        """The compactions so far, and the size."""
        if history <= self.top:
            return 0, history
        cycles, rest = divmod(history - self.top, self.top - self.bottom)
        return cycles + 1, self.bottom + rest


def tally_of(result: ViewResult, view: HeldView, last: HeldView | None, *, is_forced: bool) -> Tally:
    """`last` is the view that this server gave before."""
    window, before, after = view.options.window, result.tokens.before, result.tokens.after
    plans = int(result.plan is not None)
    pruned = max(0, sum(stage.saved_tokens for stage in result.plan.stages)) if result.plan else 0
    if is_forced and last is None and plans:
        host = Sawtooth.under(before, window.overhead)
        return Tally(0, plans, pruned, *_until_next_compaction(host, after, _newest_steps(view, _RECENT_STEPS)))
    if last and last.revision == view.revision:  # It is the same request again.
        return Tally(0, plans, pruned)
    newest = min(after, _newest_steps(view, 1)[0])
    host = Sawtooth.under(int(window.room * BASELINE.share_of_room), window.overhead)
    is_rewritten = plans or (last and last.served.plan.id != view.served.plan.id and not view.served.plan.is_empty)
    overhead = min(after, window.overhead)
    cached = overhead + int((after - overhead) * _share_unchanged(last, view)) if is_rewritten else after - newest
    return Tally(1, plans, pruned, Bill(cached, after - cached), host.request(before, newest))


def _share_unchanged(last: HeldView | None, view: HeldView) -> float:
    """How much of the view, by its bytes, begins as the last one did."""
    old, new = last.served.view.messages if last else [], view.served.view.messages
    kept = takewhile(lambda pair: pair[0].raw == pair[1].raw, zip(old, new, strict=False))
    return sum(len(message.raw) for message, _ in kept) / view.served.view.bytes


def _until_next_compaction(host: Sawtooth, view: int, steps: Sequence[int]) -> tuple[Bill, Bill]:
    """A host that calls only in place of compacting shows no request, so those until the view is full are forecast."""
    growth = max(0, host.top - view)
    requests = growth * len(steps) / max(1, sum(steps))
    ours = Bill(round(requests * (view + host.top) / 2), max(0, view - host.overhead) + growth)
    compactions = Bill(*(round(tokens * growth / (host.top - host.bottom)) for tokens in host.compaction))
    return ours, compactions.plus(Bill(round(requests * (host.bottom + host.top) / 2), growth))


def _newest_steps(view: HeldView, most: int) -> list[int]:
    """The tokens from each reply of the model to the next, the newest first. What precedes the first is a step."""
    history = view.served.history
    starts = (history.index_of(turn.start) for turn in reversed(history.turns) if turn.role == "step")
    sizes = [0, *map(history.tokens_from, islice(chain(starts, [0]), most))]
    return [longer - shorter for shorter, longer in pairwise(sizes)]


def first_prompt(view: HeldView) -> str | None:
    """The start of what the user first typed, passing over the tagged blocks that hosts put before it."""
    for message in view.served.history.messages[:_OPENING_MESSAGES]:
        for part in message.parts:
            if part.kind is Kind.PROSE and (skipped := _HOST_TEXT.match(part.text)):
                typed = part.text[skipped.end() : skipped.end() + _MASKED_CHARS]
                if prompt := " ".join(mask(typed).split())[:_PROMPT_CHARS]:
                    return prompt
    return None


def account(
    resources: Resources, conversation: Conversation, params: object, result: object, last: HeldView | None
) -> bool:
    """Adds a call to the conversation's activity. Says whether the call archived anything."""
    if isinstance(result, CompressResult) and result.blocks_created:
        bill = Bill.for_writing("", msgspec.json.encode(getattr(params, "arguments", params)).decode())
        conversation.unbilled = conversation.unbilled.plus(Tally(0, 1, result.tokens_compressed, bill))
    if not isinstance(params, ProcessParams) or params.ephemeral:
        return False
    host_name, project = params.host_name or resources.host.name, params.project or resources.host.project
    host_name, project = host_name and _shown(host_name), project and _shown(project)
    tallies = []
    if isinstance(result, ViewResult) and (view := conversation.cache.last):
        tally = tally_of(result, view, last, is_forced=params.force).plus(conversation.unbilled)
        day = date.fromtimestamp(resources.clock()).isoformat()
        tallies.append((Label(day, host_name, project, params.model and _shown(params.model)), tally))
        conversation.unbilled = Tally()
    conversation.activity = conversation.activity.plus(Activity(host_name, project, None, tuple(tallies)))
    return bool(result.first_kept_index if isinstance(result, HandoverResult) else getattr(result, "plan", None))


def take_activity(conversation: Conversation) -> Activity:
    if conversation.first_prompt is None and (view := conversation.cache.last):
        conversation.first_prompt = first_prompt(view) or ""
    activity, conversation.activity = conversation.activity, NO_ACTIVITY
    return replace(activity, first_prompt=conversation.first_prompt or None)


@lru_cache(256)
def _shown(name: str) -> str:
    return mask(name[:_MASKED_CHARS])[:_NAME_CHARS]
