"""The host's choices that a plan was made under. When they change, the stored plan is checked against them."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from turnfold_engine.base.calibration import SizeLimits
from turnfold_engine.base.hashing import HANDLE
from turnfold_engine.base.models import Profile
from turnfold_protocol.compact import PolicyParams
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.settings import Attachments, Convention, Pin, Reasoning, Recovery

T = TypeVar("T")


class Policy(Struct, frozen=True, omit_defaults=True):
    bound: bool = False
    required: bool = False
    prefix_key: str | None = None
    conventions: dict[str, Convention] = {}
    read_only: dict[str, bool] = {}  # MCP's `readOnlyHint`, for the tools that have one.
    pins: tuple[Pin, ...] = ()
    protected_tools: tuple[str, ...] = ()
    attachments: Attachments | None = None
    bypass_summaries: bool = False
    recovery: Recovery = Recovery()
    size_limits: SizeLimits = SizeLimits()  # These are learnt from the provider's refusals.

    @property
    def max_bytes(self) -> int | None:
        stated = self.attachments.max_bytes if self.attachments else None
        return min(filter(None, [stated, self.size_limits.bytes]), default=None)


def resolve_policy(params: PolicyParams, model: Profile, prefix_key: str | None, unstated: Policy) -> Policy:
    """Each setting comes from the params if they state it, else from the model's profile, else from `unstated`.

    `prefix_key` is the hash of the params' `system` and `tools`, if they have either. It matters only to bound
    reasoning. For any other model, a system prompt that changes on each step must not mean a new plan to store.
    """
    if params.pins and Pin() in params.pins:
        problem = "Expected one of `index`, `callId`, `tool` and `handle`"
        raise invalid_params(f"pins[{params.pins.index(Pin())}]", problem)
    implied = model if params.model else unstated
    reasoning = params.reasoning or Reasoning()
    bound = _stated(reasoning.bound, implied.bound)
    return replace(
        unstated,
        bound=bound,
        required=_stated(reasoning.required, implied.required),
        prefix_key=_stated(params.prefix_key, prefix_key if bound and prefix_key else unstated.prefix_key),
        conventions=_stated(params.conventions, unstated.conventions),
        pins=unstated.pins if params.pins is None else tuple(map(_normalize_pin, params.pins)),
        protected_tools=_stated(params.protected_tools, unstated.protected_tools),
        attachments=_stated(params.attachments, unstated.attachments),
        bypass_summaries=_stated(params.bypass_summaries, unstated.bypass_summaries),
    )


def _stated(value: T | None, otherwise: T) -> T:
    return otherwise if value is None else value


def _normalize_pin(pin: Pin | int | str) -> Pin:
    """A number is a message's index. A string matches a call's id, a tool's name or a handle."""
    if isinstance(pin, Pin):
        return pin
    if isinstance(pin, int):
        return Pin(index=pin)
    return Pin(call_id=pin, tool=pin, handle=pin if HANDLE.fullmatch(pin) else None)
