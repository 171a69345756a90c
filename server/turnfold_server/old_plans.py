"""Brings a plan of format version 1 or 2 to today's form, as it leaves a store or comes back in a snapshot.

Its edits, blocks, summaries and handles are kept. Its notes were messages of their own, so they are left without a
place. The engine places them when it next replays the plan, and writes them again when it next may plan.
"""

import base64
from typing import Any

import msgspec

from turnfold_engine.base.hashing import DIGEST_BYTES, HANDLE, digest
from turnfold_engine.base.plan import Plan
from turnfold_engine.plans.snapshot import to_snapshot, with_id
from turnfold_protocol.errors import invalid_params

_OLD_SNAPSHOTS = ("turnfold-plan-1.", "turnfold-plan-2.")


class _Probe(msgspec.Struct):
    settled: int | None = None  # Every plan of version 3 has it.


def current_plan(body: bytes) -> Plan:
    """Decodes a plan of any version."""
    if msgspec.json.decode(body, type=_Probe).settled is not None:
        return msgspec.json.decode(body, type=Plan)
    try:
        return msgspec.json.decode(msgspec.json.encode(_upgraded(msgspec.json.decode(body))), type=Plan)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise msgspec.DecodeError("not a plan") from error


def current_snapshot(snapshot: str) -> str:
    if not snapshot.startswith(_OLD_SNAPSHOTS):
        return snapshot
    try:
        body = base64.b64decode(snapshot.partition(".")[2], validate=True)
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        stated = msgspec.json.decode(fields.pop("id"))
        if stated == digest(msgspec.json.encode(fields)).hex():
            return to_snapshot(with_id(current_plan(body)))
    except (ValueError, KeyError, msgspec.DecodeError, RecursionError):
        pass
    raise invalid_params("snapshot", "The snapshot is damaged; pass it back exactly as it was given")


def _upgraded(plan: dict[str, Any]) -> dict[str, Any]:
    length = len(base64.b64decode(plan.get("digests", ""))) // DIGEST_BYTES
    provenance = plan.get("provenance") or (_inferred_provenance(plan, length) if plan.get("edits") else {})
    return plan | {
        "notes": [_note(note) for note in plan.get("notes", ())],
        "settled": length,
        "lineage": [entry["messages"] for entry in provenance.get("entries", ()) if entry["messages"] < length],
        "provenance": provenance,
    }


def _note(note: dict[str, Any]) -> dict[str, Any]:
    """Of its lines, only a model's summary and the links cannot be had from the history."""
    old = [*note.pop("lines", ()), *note.pop("lasting", ())]
    said = [text for _, section, text, *_ in old if section == "summary"]
    if note["kind"] == "block":  # Its lines were cut short, but its text has the summary whole.
        said = note["text"].partition("</turnfold-history>")[0].splitlines()[2:]
    lines = [[note["start"], note["end"], "summary", "\n".join(said)]] if said else []
    lines += ([at, at + 1, "link", text] for at, section, text, *_ in old if section == "link")
    return note | {"lines": lines}


def _inferred_provenance(plan: dict[str, Any], length: int) -> dict[str, Any]:
    """Version 1 recorded none, so this has only what the plan itself shows."""
    items = [[int(at), handle] for at, (_, *text) in plan["edits"].items() for handle in HANDLE.findall("".join(text))]
    entry = {"number": 1, "messages": length, "stages": dict.fromkeys(plan.get("stages", ()))}
    return {"entries": [entry], "packed_items": base64.b64encode(msgspec.msgpack.encode(sorted(items))).decode()}
