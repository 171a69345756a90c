"""The kernel's part of a conversation's record."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from turnfold_engine.base.refs import Refs
from turnfold_protocol.kernel import HostState, KernelState, Stamps

_KEPT_CALLS = 200
TIER_KEYS: dict[int, Literal["1", "2", "3"]] = {1: "1", 2: "2", 3: "3"}


class Answer(Struct, frozen=True, array_like=True):
    """The kernel's answer to a `compress` call. The history may show that call under another id, or under none."""

    call_id: str | None
    openings: tuple[str, ...]  # how the text and the first error begin, since a host may pass on either
    made_block: bool


class KernelMemory(Struct, frozen=True, omit_defaults=True):
    rejects: int = 0
    stamps: Stamps = Stamps(last_nudge_shown_tokens=0, last_shown_by_tier={})
    refs: Refs = Refs()
    refs_kept: int = 0  # new refs alone cause no write, so this is changed to force one
    blocks: tuple[str, ...] = ()  # the handle of b1, of b2, and so on
    # The `compress` calls already counted, and whether each made a block.
    calls: dict[str, bool] = {}
    unclaimed: tuple[Answer, ...] = ()  # the answers that no history has shown yet

    @property
    def state(self) -> KernelState:
        return KernelState(compress_rejects=self.rejects, nudge=self.stamps)

    @property
    def highest_stamp(self) -> int:
        return max([self.stamps.last_nudge_shown_tokens, *self.stamps.last_shown_by_tier.values()])

    def overridden(self, state: HostState | None) -> "KernelMemory":
        if state is None:
            return self
        rejects = self.rejects if state.compress_rejects is None else state.compress_rejects
        return replace(self, rejects=rejects, stamps=state.nudge or self.stamps)

    def keeping(self, refs: Refs) -> "KernelMemory":
        """Set the refs, and make sure that the record is saved with them."""
        return replace(self, refs=refs, refs_kept=refs.next_number)

    def having_counted(self, call_id: str, made_block: bool) -> "KernelMemory":
        return replace(self, calls=dict([*self.calls.items(), (call_id, made_block)][-_KEPT_CALLS:]))

    def having_claimed(self, answer: Answer) -> "KernelMemory":
        at = self.unclaimed.index(answer)
        return replace(self, unclaimed=self.unclaimed[:at] + self.unclaimed[at + 1 :])

    def stamped(self, tier: int | None, size: int) -> "KernelMemory":
        by_tier = self.stamps.last_shown_by_tier | ({TIER_KEYS[tier]: size} if tier else {})
        return replace(self, stamps=Stamps(last_nudge_shown_tokens=size, last_shown_by_tier=by_tier))

    def lowered_to(self, size: int) -> "KernelMemory":
        """Lower the stamps to `size` after the view shrinks, so that growth is measured from the smaller view."""
        by_tier = {tier: min(stamp, size) for tier, stamp in self.stamps.last_shown_by_tier.items()}
        last = min(self.stamps.last_nudge_shown_tokens, size)
        return replace(self, stamps=Stamps(last_nudge_shown_tokens=last, last_shown_by_tier=by_tier))
