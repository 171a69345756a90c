"""How a record and an original are encoded and checked, in every store."""

import zlib
from collections.abc import Collection, Container
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from turnfold_engine.base.originals import Original, members
from turnfold_engine.base.plan import Plan
from turnfold_engine.base.record import Record

T = TypeVar("T")

FORMAT_VERSION = 3  # A change to it needs a migration in each store, and in `old_plans`.
_STAMP = b'{"format":%d' % FORMAT_VERSION


class Damaged(Exception):
    """What is stored is not what was written. The message names the part, and quotes none of it."""


class RecordRow(msgspec.Struct):
    """Plans are large and seldom change, so they have rows of their own."""

    plan_ids: list[str]
    rest: Record

    @classmethod
    def of(cls, record: Record) -> "RecordRow":
        return cls(list(dict.fromkeys(plan.id for plan in record.plans)), replace(record, plans=()))


# Made now, so that a server's first call does not wait for their types to be resolved.
_DECODERS: dict[type, msgspec.json.Decoder[Any]] = {kind: msgspec.json.Decoder(kind) for kind in (RecordRow, Plan)}


def encoded(value: msgspec.Struct) -> tuple[int, bytes]:
    """The checksum and the body. Each body states its version, since a record may be saved without its old plans."""
    fields = memoryview(msgspec.json.encode(value))[1:]
    body = b"".join([_STAMP, b"," if len(fields) > 1 else b"", fields])
    return checksum(body), body


def decoded(row: tuple[int, bytes] | None, kind: type[T]) -> T:
    if row is None or not is_intact(*row):
        raise Damaged("its record")
    try:
        body = row[1] if row[1][: len(_STAMP)] == _STAMP else _upgraded(row[1], kind)
        return cast(T, (_DECODERS.get(kind) or msgspec.json.Decoder(kind)).decode(body))
    except msgspec.DecodeError:
        raise Damaged("its record") from None


def _upgraded(body: bytes, kind: type) -> bytes:
    """From format version 1 or 2. What is not a plan holds a record: a `RecordRow`, or an export's `Contents`."""
    from turnfold_server import old_plans  # It needs the engine, which the store's commands start without.

    try:
        if kind is Plan:
            return msgspec.json.encode(old_plans.current_plan(msgspec.json.decode(body)))
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        record = msgspec.json.decode(fields[name := "rest" if kind is RecordRow else "record"])
        return msgspec.json.encode({**fields, name: record and old_plans.current_record(record)})
    except old_plans.MALFORMED:
        raise Damaged("its record") from None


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
