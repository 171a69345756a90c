"""How a record and an original are encoded and checked, in every store."""

import zlib
from collections.abc import Collection, Container
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from turnfold_engine.base.originals import Original, members
from turnfold_engine.base.plan import Plan
from turnfold_engine.base.record import Record
from turnfold_server.old_plans import current_plan

T = TypeVar("T")

FORMAT_VERSION = 3  # A change to it needs a migration in each store.


class Damaged(Exception):
    """What is stored is not what was written. The message names the part, and quotes none of it."""


class RecordRow(msgspec.Struct):
    """Plans are large and seldom change, so they have rows of their own."""

    plan_ids: list[str]
    rest: Record

    @classmethod
    def of(cls, record: Record) -> "RecordRow":
        return cls(list(dict.fromkeys(plan.id for plan in record.plans)), replace(record, plans=()))


def encoded(value: object) -> tuple[int, bytes]:
    """The checksum and the body."""
    body = msgspec.json.encode(value)
    return checksum(body), body


def decoded(row: tuple[int, bytes] | None, kind: type[T]) -> T:
    if row is None or not is_intact(*row):
        raise Damaged("its record")
    try:
        if kind is Plan:
            return cast(T, current_plan(row[1]))
        return msgspec.json.decode(row[1] if kind is RecordRow else _with_current_plans(row[1]), type=kind)
    except msgspec.DecodeError:
        raise Damaged("its record") from None


def _with_current_plans(contents: bytes) -> bytes:
    """An exported conversation has its plans inside its record."""
    fields: dict[str, Any] = msgspec.json.decode(contents, type=dict[str, msgspec.Raw])
    record: dict[str, Any] | None = msgspec.json.decode(
        fields.get("record", b"null"), type=dict[str, msgspec.Raw] | None
    )
    if record and "plans" in record:
        plans = msgspec.json.decode(record["plans"], type=list[msgspec.Raw])
        fields["record"] = record | {"plans": [current_plan(bytes(plan)) for plan in plans]}
    return msgspec.json.encode(fields)


def checksum(content: str | bytes, name: str = "") -> int:
    """A database notices damage to its own structures, but may miss damage to a value."""
    return zlib.crc32(content.encode() if isinstance(content, str) else content, zlib.crc32(name.encode()))


def is_intact(expected: object, content: object, name: str = "") -> bool:
    return isinstance(content, str | bytes) and checksum(content, name) == expected


def check_members(originals: Collection[Original], held: Container[str]) -> None:
    for each in originals:
        if not all(member.handle in held for member in members(each)):
            raise Damaged(f"the original {each.handle}")


def cited_handles(record: Record) -> set[str]:
    """The handles of the ranges that the record's notes stand for."""
    return {note.handle for plan in record.plans for note in plan.notes if note.handle}
