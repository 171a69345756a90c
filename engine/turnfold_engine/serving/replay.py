"""Applies a stored plan, or says why it no longer holds. Never plans."""

from turnfold_engine.base.policy import Policy
from turnfold_engine.history.history import History
from turnfold_engine.plans.matching import Match
from turnfold_engine.plans.render import View, render
from turnfold_engine.pruning.edits.adapt import adapt, attachment_key_changed
from turnfold_protocol.compact import Rejection


def replay(found: Match, history: History, policy: Policy, *, allow_regrown: bool) -> View | Rejection:
    stored = found.plan
    edited = max([*stored.edits, *(note.end - 1 for note in stored.notes)], default=-1)
    if not found.shared or found.shared < stored.tail or edited >= history.starts[found.shared]:
        return "prefix-changed"
    if attachment_key_changed(stored.policy, policy):
        return "policy-changed"
    adapted = adapt(found, history, policy)
    if adapted.reason == "summaries-bypassed":
        return "summaries-bypassed"
    if adapted.reason:
        return "prefix-changed" if adapted.reason == "prefix-changed" else "policy-changed"
    view = render(history, adapted.plan)
    is_regrown = view.tokens > stored.trigger and len(history.messages) > stored.length
    return "regrown" if is_regrown and not allow_regrown else view
