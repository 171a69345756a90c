"""Decides which view a provider's figure or refusal is about, and learns from it."""

from typing import NamedTuple, Self

from msgspec.structs import replace

from turnfold_engine.base.calibration import Calibration
from turnfold_engine.metering.budget import room_of
from turnfold_engine.metering.overflow import Overflow
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import ProcessParams

_LEAST_PLAUSIBLE = 0.5
_LEAST_REFUSED = 0.1  # of the room


class Revision(NamedTuple):
    """Names a history and its view. It carries the view's size, so a figure for it still counts after a restart."""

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


def learn_usage(
    calibration: Calibration, params: ProcessParams, last: Revision | None, state: Revision, warnings: list[Notice]
) -> Calibration:
    """`last` is the view served before this call, if it is known. `standing` is this history under its stored plan."""
    figure = params.provider_reported_tokens
    if not figure or (params.reported_for is None and figure == calibration.last_figure):
        return calibration  # a repeated figure is an old one: the host has had no new reply
    if params.reported_for is None:
        measured = last or state
    elif (named := Revision.parse(params.reported_for)) is None:
        warnings.append(Notice(code="usage-ignored", message="`reportedFor` is not a revision from Turnfold."))
        return calibration
    elif named.plan != state.plan and named.tokens > state.tokens:
        return replace(calibration, last_figure=figure)  # from before a prune
    else:
        measured = named

    if figure < _LEAST_PLAUSIBLE * measured.tokens and (last or params.reported_for):
        message = f"`providerReportedTokens` is {figure} for a view of about {measured.tokens}. Add the cached tokens."
        warnings.append(Notice(code="usage-ignored", message=message))
        return calibration
    if last is None and params.reported_for is None:
        # With no view to pin it on, it may be of an earlier, shorter one: it can raise the count but not lower it.
        expected = calibration.scale(room_of(params), params.overhead_tokens).real(measured.tokens)
        if figure < expected:
            return replace(calibration, last_figure=figure)
    return calibration.with_sample(measured.tokens, figure, params.overhead_tokens)


def is_lasting(overflow: Overflow, refused: int, params: ProcessParams) -> bool:
    """Whether a refusal says something about later views. One with no sizes, of a small view, is likely a stray."""
    if overflow.cause == "tokens":
        return refused >= _LEAST_REFUSED * (room_of(params) - params.overhead_tokens)
    return overflow.cause == "counted"


def learn_overflow(calibration: Calibration, params: ProcessParams, overflow: Overflow, refused: int) -> Calibration:
    return replace(calibration, ceiling=(params.context_limit, int(refused * overflow.share)))
