"""Finds the plan that `compact/replay` is about."""

from msgspec.structs import replace

from turnfold_engine.base.models import profile
from turnfold_engine.base.policy import resolve_policy
from turnfold_engine.history.history import read_history
from turnfold_engine.plans.matching import best_match, match
from turnfold_engine.plans.snapshot import from_snapshot
from turnfold_engine.serving.replay import replay
from turnfold_engine.serving.results import damage_warnings, listed
from turnfold_protocol.compact import ReplayParams, ReplayResult
from turnfold_protocol.errors import invalid_params
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources


def replay_stored(resources: Resources, conversation: Conversation, params: ReplayParams) -> ReplayResult:
    """Blocks."""
    raws = list(map(bytes, params.messages))
    history = read_history(resources.reader(params.format, params), conversation.closest(raws), 0, raws)
    warnings = damage_warnings(history)
    if params.snapshot is not None:
        found = match(from_snapshot(params.snapshot), history)
    elif params.session_key is not None:
        plans = resources.records.load(params.session_key, conversation.records[0]).record.plans
        found = best_match(plans, history)
        if not plans or (found.shared and found.plan.is_empty):
            return ReplayResult(outcome="rejected", reason="no-plan", warnings=warnings)
    else:
        raise invalid_params("sessionKey", "Expected `sessionKey` or `snapshot`")

    unstated = found.plan.policy
    if conversation.configured:
        unstated = replace(unstated, bypass_summaries=conversation.bypass_summaries)
    policy = resolve_policy(params, profile(params.model, resources.models), unstated)
    view = replay(found, history, policy, allow_regrown=params.allow_regrown)
    if isinstance(view, str):
        return ReplayResult(outcome="rejected", reason=view, warnings=warnings)
    return ReplayResult(outcome="replayed", warnings=warnings, **listed(view.messages))
