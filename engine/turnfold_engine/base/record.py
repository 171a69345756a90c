"""What is remembered of a conversation between calls."""

from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from turnfold_engine.base.calibration import Calibration
from turnfold_engine.base.kernel_memory import KernelMemory
from turnfold_engine.base.plan import Plan

KEPT_PLANS = 8


class Record(Struct, frozen=True, omit_defaults=True):
    plans: tuple[Plan, ...] = ()  # the most recently used first
    calibration: Calibration = Calibration()
    kernel: KernelMemory = KernelMemory()
    prefix_key: str | None = None  # the prefix key that was in force when a history was served with no plan
    # For each recent handover, by its digest, the `ranks` of its notes. Only these count as ours in a history.
    handovers: dict[str, tuple[str, ...]] = {}

    def having_handed_over(self, digest: str, ranks: tuple[str, ...]) -> "Record":
        return replace(self, handovers=dict([*self.handovers.items(), (digest, ranks)][-KEPT_PLANS:]))

    def using(self, plan: Plan) -> "Record":
        if not plan.digests or (self.plans and self.plans[0] is plan):
            return self
        plans = [plan, *(other for other in self.plans if other.digests != plan.digests)]
        if len(plans) > KEPT_PLANS:
            # A series of side requests must not evict the main conversation's plan, which is the longest.
            del plans[-2 if plans[-1] is max(plans, key=attrgetter("length")) else -1]
        return replace(self, plans=tuple(plans))

    def needs_saving(self, saved: "Record") -> bool:
        """Changes to the order of plans, an empty calibration, and refs never shown to the model need no write."""
        learnt = self.calibration != saved.calibration and self.calibration != Calibration(self.calibration.basis)
        new_plan = {plan.id for plan in self.plans} != {plan.id for plan in saved.plans}
        kernel_moved = replace(self.kernel, refs=saved.kernel.refs) != saved.kernel
        others_changed = (self.prefix_key, self.handovers) != (saved.prefix_key, saved.handovers)
        return learnt or new_plan or kernel_moved or others_changed
