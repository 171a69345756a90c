"""Brings what format versions 1 and 2 wrote to today's form, as it leaves a store or comes back in a snapshot.

A plan keeps its edits, blocks, summaries and handles. Its notes were messages of their own, so they are left without a
place. The engine places them when it next replays the plan, and writes them again when it next may plan.
"""

import base64
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

from turnfold_engine.base.hashing import DIGEST_BYTES, HANDLE, digest
from turnfold_engine.base.plan import Line, Plan
from turnfold_engine.plans.snapshot import to_snapshot, with_id
from turnfold_protocol.errors import invalid_params

Fields = dict[str, Any]

MALFORMED = (msgspec.DecodeError, LookupError, TypeError, ValueError, AttributeError, RecursionError)

_OLD_SNAPSHOTS = ("turnfold-plan-1.", "turnfold-plan-2.")
_BESIDE_A_SUMMARY = ("summary", "wrote", "check", "reply")  # It replaced the lines of every other section.
_MOST_SLOPE = 4  # No provider counts more than this many tokens for one of Turnfold's.


def current_plan(plan: Fields) -> Plan:
    """It gets a new id, so a store replaces the old row when it next saves the record."""
    length = len(base64.b64decode(plan.get("digests", ""))) // DIGEST_BYTES
    provenance = plan.get("provenance") or (_inferred_provenance(plan, length) if plan.get("edits") else {})
    changes = {
        "notes": [_note(note) for note in plan.get("notes", ())],
        "settled": max(1, length - 1),
        "lineage": [entry["messages"] for entry in provenance.get("entries", ()) if entry["messages"] < length],
        "provenance": provenance,
    }
    return with_id(msgspec.json.decode(msgspec.json.encode(plan | changes), type=Plan))


def current_record(record: Fields) -> Fields:
    plans = [current_plan(plan) for plan in record.get("plans", ())]
    return record | {"plans": plans, "calibration": _calibration(record.get("calibration", {}))}


def current_snapshot(snapshot: str) -> str:
    if not snapshot.startswith(_OLD_SNAPSHOTS):
        return snapshot
    try:
        body = base64.b64decode(snapshot.partition(".")[2], validate=True)
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        stated = msgspec.json.decode(fields.pop("id"))
        if stated == digest(msgspec.json.encode(fields)).hex():
            return to_snapshot(current_plan(msgspec.json.decode(body)))
    except MALFORMED:
        pass
    raise invalid_params("snapshot", "The snapshot is damaged; pass it back exactly as it was given")


def _calibration(calibration: Fields) -> Fields:
    """Version 1 could credit feedback to the wrong view. Version 2 marked what it had learnt itself as `attributed`.

    A wrong ceiling cannot be told from a right one, and a right one is learnt again at the next overflow.
    """
    if calibration.get("attributed"):
        return calibration
    samples = calibration.get("samples", [])
    plausible = [[count, real] for count, real in samples if real <= _MOST_SLOPE * count]
    last_figure = calibration.get("last_figure", 0) if plausible == samples else 0
    return {"basis": calibration.get("basis"), "samples": plausible, "last_figure": last_figure}


def _note(note: Fields) -> Fields:
    """Of its lines, only a model's summaries and the links cannot be had from the history."""
    summaries = _block_summary(note) if note["kind"] == "block" else _summaries(note)
    links = (Line(at, at + 1, "link", text) for at, section, text, *_ in note.get("lasting", ()) if section == "link")
    return note | {"lines": [*summaries, *links]}


def _block_summary(note: Fields) -> Iterator[Line]:
    """Its lines were cut short, but its text has them whole, after a tag, a heading and a title."""
    count = sum(section == "summary" for _, section, *_ in note["lines"])
    written = [line for line in note["text"].splitlines()[3:] if line.strip()]
    yield Line(note["start"], note["end"], "summary", "\n".join(written[:count]))


def _summaries(note: Fields) -> Iterator[Line]:
    """An outline may have taken over several. Only their starts were stored, so each ends at the next other line."""
    lines = note.get("lines", ())
    starts = sorted({at for at, section, *_ in lines if section == "summary"})
    for start, following in pairwise([*starts, note["end"]]):
        others = (at for at, section, *_ in lines if at > start and section not in _BESIDE_A_SUMMARY)
        said = (text for at, section, text, *_ in lines if (at, section) == (start, "summary"))
        yield Line(start, min([following, *others]), "summary", "\n".join(said))


def _inferred_provenance(plan: Fields, length: int) -> Fields:
    """Version 1 recorded none, so this has only what the plan itself shows."""
    items = [[int(at), handle] for at, (_, *text) in plan["edits"].items() for handle in HANDLE.findall("".join(text))]
    entry = {"number": 1, "messages": length, "stages": dict.fromkeys(plan.get("stages", ()))}
    return {"entries": [entry], "packed_items": msgspec.msgpack.encode(sorted(items))}
