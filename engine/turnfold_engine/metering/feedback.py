"""Works out which view the provider's usage or overflow is about, and learns from it.

Feedback belongs to the revision that it names. With no name it belongs to a view that this process served, but only
when the history proves it: another server may have served a later one. Failing that, the history itself is the guide.
"""

from typing import NamedTuple, Self

from msgspec.structs import replace

from turnfold_engine.base.calibration import Calibration, SizeLimits
from turnfold_engine.history.history import History
from turnfold_engine.metering.budget import Window
from turnfold_engine.metering.overflow import Overflow, parse_overflow
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import Refusal

_LEAST_PLAUSIBLE = 0.5  # Usage below this share of Turnfold's own count has left something out.
_LEAST_REFUSED = 0.1  # The overflow of a view under this share of the room says nothing of later views.
_LEAST_REFUSED_BYTES = 100_000


class Feedback(NamedTuple):
    """What the host passed on from the provider."""

    figure: int = 0
    reported_for: str | None = None
    refusal: Refusal | None = None


class Revision(NamedTuple):
    """Names a history and its view. It carries the view's size, so any server can apply feedback to it."""

    history: str
    plan: str
    tokens: int

    def __str__(self) -> str:
        return f"{self.history}.{self.plan}.{self.tokens}"

    @classmethod
    def parse(cls, name: str) -> Self | None:
        match name.split("."):
            case [history, plan, tokens] if tokens.isdecimal() and len(tokens) < 16:
                return cls(history, plan, int(tokens))
        return None


class Candidates(NamedTuple):
    """The views that feedback could be about."""

    history: History
    current: Revision  # This history under its stored plan.
    planned: int  # The number of messages that the stored plan was made for.
    served: list[tuple[History, int]]  # Histories and view sizes that this process served under that plan.
    images: int  # The attachments and the bytes in the current view, if there is a refusal.
    bytes: int

    def served_tokens(self, new_steps: int) -> int | None:
        """The size of a served view whose history has since gained at most this many steps."""
        for earlier, tokens in self.served:
            if self.history.digests.startswith(earlier.digests):
                added = self.history.turns[self.history.turn_at(len(earlier.parts)) :]
                if sum(turn.role == "step" for turn in added) <= new_steps:
                    return tokens
        return None

    def tokens_before_reply(self) -> int:
        """The size of the view that the model last answered. It is zero if a plan has changed that view since."""
        start = next((turn.start for turn in reversed(self.history.turns) if turn.role == "step"), 0)
        index = self.history.index_of(start)
        return self.current.tokens - self.history.tokens_from(index) if index >= self.planned else 0


class Learnt(NamedTuple):
    lasting: Calibration
    for_this_call: Calibration
    refused: int | None  # The size of the view that the provider refused as too large.
    warnings: list[Notice]


def learn(calibration: Calibration, feedback: Feedback, views: Candidates, window: Window) -> Learnt:
    named = None if feedback.reported_for is None else Revision.parse(feedback.reported_for)
    warnings = []
    if isinstance(outcome := _learn_usage(calibration, feedback, named, views, window), str):
        warnings.append(Notice(code="usage-ignored", message=outcome))
    else:
        calibration = outcome
    if (overflow := parse_overflow(feedback.refusal) if feedback.refusal else None) is None:
        message = "`overflowError` does not read as a request that was too large. If it was, set its `isOverflow`."
        warnings += [Notice(code="not-an-overflow", message=message)] if feedback.refusal else []
        return Learnt(calibration, calibration, None, warnings)

    refused = views.served_tokens(new_steps=0) or views.current.tokens
    if named:
        # A refused view has no usage. So with a figure, the name may be that of the view before the refused one.
        refused = max(refused, named.tokens) if feedback.figure else named.tokens
    lasting = replace(calibration, size_limits=_size_limits(calibration.size_limits, overflow, views))
    lowered = replace(lasting, ceiling=(window.context_limit, _ceiling(calibration, overflow, refused, window)))
    is_large = refused >= _LEAST_REFUSED * (min(window.room, overflow.limit or window.room) - window.overhead)
    return Learnt(lowered if overflow.unit == "tokens" and is_large else lasting, lowered, refused, warnings)


def _ceiling(calibration: Calibration, overflow: Overflow, refused: int, window: Window) -> int:
    """The size of the view that would fill the provider's window, with no room for a reply."""
    in_proportion, limit = int(refused * overflow.share), overflow.limit
    if overflow.unit != "tokens" or not limit:
        return in_proportion
    # The budget takes the reserve from the ceiling. If the provider counted a longer reply, the rest is taken here.
    usable = limit - max(0, overflow.reply - min(window.reserve, limit // 2))
    if overflow.prompt and overflow.prompt <= calibration.most_plausible(refused, 0, limit, window.overhead):
        counted = calibration.with_sample(refused, overflow.prompt, window.overhead)
        return max(0, counted.scale(limit, window.overhead).count(usable))
    return max(0, min(in_proportion, calibration.scale(window.room, window.overhead).count(usable)))


def _size_limits(known: SizeLimits, overflow: Overflow, views: Candidates) -> SizeLimits:
    """Later views must be smaller than the refused one, even if it was within the limit that the provider states."""
    if overflow.unit == "images" and views.images > 1:
        return replace(known, images=min(overflow.limit or views.images // 2, views.images - 1))
    if overflow.unit == "bytes" and views.bytes >= _LEAST_REFUSED_BYTES:
        return replace(known, bytes=int(overflow.share * min(overflow.limit or views.bytes, views.bytes)))
    return known


def _learn_usage(
    calibration: Calibration, feedback: Feedback, named: Revision | None, views: Candidates, window: Window
) -> Calibration | str:
    """Gives a message for the host if the usage cannot be right."""
    figure, current = feedback.figure, views.current
    if not figure or (feedback.reported_for is None and figure == calibration.last_figure):
        return calibration  # A repeated figure is an old one: the host has had no new reply.
    if feedback.reported_for is not None and named is None:
        return "`reportedFor` is not a revision from Turnfold."
    if named and named.plan != current.plan and named.tokens > current.tokens:
        return replace(calibration, last_figure=figure)  # It is from before a plan.

    tokens = named.tokens if named else views.served_tokens(new_steps=1)
    about = current.tokens if tokens is None else tokens
    if figure > calibration.most_plausible(about, window.context_limit, window.room, window.overhead):
        return f"`providerReportedTokens` is {figure} for a view of about {about}. Give the size of one request."
    if tokens is not None:
        if figure < _LEAST_PLAUSIBLE * tokens:
            return f"`providerReportedTokens` is {figure} for a view of about {tokens}. Add the cached tokens."
        return calibration.with_sample(tokens, figure, window.overhead)

    # The view is not known, only the least and most that it can have been. The count moves no more than it must.
    scale, least = calibration.scale(window.room, window.overhead), views.tokens_before_reply()
    if figure >= scale.real(current.tokens):
        return calibration.with_sample(current.tokens, figure, window.overhead)
    if least and _LEAST_PLAUSIBLE * least <= figure < scale.real(least):
        return calibration.with_sample(least, figure, window.overhead)
    return replace(calibration, last_figure=figure)
