"""Where a call stands before any new pruning: the plan in force, its view, and the budget."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from turnfold_engine.counting.budget import Budget, budget_of
from turnfold_engine.counting.overflow import read_refusal
from turnfold_engine.counting.usage import Revision, is_lasting, learn_overflow, learn_usage
from turnfold_engine.editing.draft import Draft
from turnfold_engine.plans.adapting import Adapted, adapt
from turnfold_engine.plans.matching import Match, best_match
from turnfold_engine.plans.plan import NO_PLAN, Plan
from turnfold_engine.plans.snapshot import identified
from turnfold_engine.policy import Policy
from turnfold_engine.reading.history import History
from turnfold_engine.record import Record
from turnfold_engine.view import View, render
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import ProcessParams


class Served(NamedTuple):
    """A history and the view that was given for it."""

    history: History
    plan: Plan
    view: View

    @property
    def revision(self) -> Revision:
        return Revision(self.history.raw_digest(len(self.history.messages)).hex(), self.plan.id, self.view.tokens)


class Standing(NamedTuple):
    params: ProcessParams
    policy: Policy
    record: Record  # with what this call's usage taught
    stored: Match
    adapted: Adapted
    served: Served  # the history under the adapted plan
    budget: Budget
    refused: int | None  # the size of the view that the provider refused as too large
    warnings: list[Notice]


def draft_of(served: Served, policy: Policy, transcript_path: str) -> Draft:
    return Draft(served.history, policy, served.plan.edits, served.plan.notes, transcript_path)


def seal(earlier: Plan, draft: Draft, **changes: Any) -> Served:
    """A draft as the plan for its whole history, and that plan's view."""
    history = draft.history
    made = replace(earlier, digests=history.digests, policy=draft.policy, edits=draft.edits, notes=tuple(draft.notes))
    plan = identified(replace(made, **changes))
    return Served(history, plan, render(history, plan))


def assess(
    params: ProcessParams, policy: Policy, history: History, record: Record, last: Served | None, transcript_path: str
) -> Standing:
    stored = best_match(record.plans, history)
    adapted = _in_force(stored, history, policy, record, transcript_path)
    if adapted.plan is NO_PLAN and policy.prefix_key is not None:
        record = replace(record, prefix_key=policy.prefix_key)
    served = Served(history, adapted.plan, render(history, adapted.plan, last and last.view))

    warnings: list[Notice] = []
    calibration = record.calibration.on(history.reader.counter.name, params.model)
    calibration = for_now = learn_usage(calibration, params, last and last.revision, served.revision, warnings)
    refused = None
    if params.overflow_error and (overflow := read_refusal(params.overflow_error)):
        refused = (last or served).view.tokens
        for_now = learn_overflow(calibration, params, overflow, refused)
        calibration = for_now if is_lasting(overflow, refused, params) else calibration
    budget = budget_of(params, for_now, history.reader.counter)
    record = replace(record, calibration=calibration)
    return Standing(params, policy, record, stored, adapted, served, budget, refused, warnings)


def _in_force(stored: Match, history: History, policy: Policy, record: Record, transcript_path: str) -> Adapted:
    if stored.shared:
        adapted = adapt(stored, history, policy)
        # An empty plan is kept only to stand in for another, whose edits would otherwise come back.
        if not adapted.plan.is_empty or adapted.reason or stored.shared >= stored.plan.length:
            return adapted
    if policy.bound and record.prefix_key not in (None, policy.prefix_key):
        unplanned = Plan(policy=replace(policy, prefix_key=record.prefix_key), transcript_path=transcript_path)
        if (adapted := adapt(Match(unplanned, 0), history, policy)).reason:
            return adapted
    return Adapted(NO_PLAN)
