"""A plan as bytes for a store, and as an opaque string for a host."""

import base64

import msgspec
from msgspec.structs import replace

from turnfold_engine.base.hashing import digest
from turnfold_engine.base.plan import NO_PLAN, Plan
from turnfold_protocol.errors import invalid_params

_PREFIX = "turnfold-plan-3."


def with_id(plan: Plan) -> Plan:
    """The plan with an id that changes whenever anything in it does, other than its provenance and counts."""
    return replace(plan, id=digest(_encoded(replace(plan, id=""))).hex())


def to_snapshot(plan: Plan) -> str:
    return _PREFIX + base64.b64encode(_encoded(plan)).decode()


def _encoded(plan: Plan) -> bytes:
    """The same calls must give the same revisions and snapshots, so this leaves out the times and the release."""
    return msgspec.json.encode(replace(plan, provenance=NO_PLAN.provenance, counts=NO_PLAN.counts))


def from_snapshot(snapshot: str) -> Plan:
    if not snapshot.startswith(_PREFIX):
        raise invalid_params("snapshot", "Expected a snapshot from this version of Turnfold or an earlier one")
    try:
        plan = msgspec.json.decode(base64.b64decode(snapshot.partition(".")[2], validate=True), type=Plan)
    except (ValueError, msgspec.DecodeError, RecursionError):
        plan = None
    if plan is None or plan != with_id(plan):
        raise invalid_params("snapshot", "The snapshot is damaged; pass it back exactly as it was given")
    return plan
