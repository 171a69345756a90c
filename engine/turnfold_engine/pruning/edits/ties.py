"""What the providers' rules force to stay in a view."""

from collections import Counter
from collections.abc import Sequence

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.policy import Policy
from turnfold_engine.history.history import History


def required_positions(history: History) -> set[int]:
    """The parts that no plan may edit or remove."""
    return {at for at, part in enumerate(history.parts) if part.kind is Kind.COMPACTION}


def can_lose_calls(shown: Sequence[Part], policy: Policy) -> bool:
    """Whether the reply of a step that shows these parts may stay without the rest of them."""
    kinds = {part.kind for part in shown}
    if Kind.CALL not in kinds or (policy.required and {Kind.REASONING, Kind.REPLY} <= kinds):
        return False
    # A step that used a provider's own tool stays, since its reply may cite it. Approvals go with their calls.
    own = {"", *(part.call_id for part in shown if part.kind is Kind.CALL)}
    return all(part.call_id in own and (part.name or not part.text) for part in shown if part.kind is Kind.OPAQUE)


def tied_turns(history: History) -> set[int]:
    """The steps that cannot be removed, since a provider's rule ties them to another turn or to a pending result."""
    steps = [(number, turn) for number, turn in enumerate(history.turns) if turn.role == "step"]
    ends = [(number, call_id) for number, turn in steps for call_id in turn.unpaired_ids]
    turns_with = Counter(call_id for _, call_id in ends)
    tied = {number for number, call_id in ends if turns_with[call_id] > 1 or number == steps[-1][0]}
    if history.reader.format.system_needs_reply:
        tied |= {number for number, _ in steps if number and history.turns[number - 1].role == "system"}
    return tied


def can_precede(history: History, number: int) -> bool:
    """Whether a new user-side message may stand before a turn."""
    before = history.turns[number - 1]
    return not before.unpaired_ids and not (before.role == "system" and history.reader.format.system_needs_reply)
