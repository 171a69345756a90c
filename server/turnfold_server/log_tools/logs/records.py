"""Splits a file into JSON records that remember where they stood."""

import codecs
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Json
from turnfold_engine.formats import FORMATS
from turnfold_protocol.limits import MAX_DEPTH, is_too_deep
from turnfold_protocol.surrogates import mend

_Shape = TypeVar("_Shape")
_NOT_BLANK = re.compile(r"\S")
_TOO_DEEP = f"the JSON is nested too deeply: the limit is {MAX_DEPTH}"
_ZSTANDARD = b"\x28\xb5\x2f\xfd"  # how such a file starts
_MOST_SECONDS = 1e11  # thousands of years from now, or 1973 in milliseconds
_QUOTED = 20  # characters of the file, in an error
_MASKED = 4000  # A credential is recognised only if it is whole.


class Unreadable(Exception):
    """A fault in the file. `read_log` adds the file's name."""

    def __init__(self, line: int | None, cause: str, path: str | None = None) -> None:
        super().__init__(cause)
        self.line = line
        self.cause = cause
        self.path = path


@dataclass(frozen=True)
class Record:
    value: Any
    line: int | None  # None where the file is one value, whose first line would tell nothing
    path: str = "$"

    def get(self, key: str) -> Any:
        """The value of a field, or None. It is safe to call before the record's shape has been checked."""
        return self.value.get(key) if isinstance(self.value, dict) else None

    def child(self, key: str) -> "Record":
        return Record(self.get(key), self.line, f"{self.path}.{key}")

    def text(self, key: str) -> str | None:
        return None if self.get(key) is None else self.child(key).as_shape(str)

    def tokens(self, *keys: str) -> int:
        """The sum of these fields. A count that is absent or cannot be true is no reason to refuse a log."""
        counts = (self._number(key) or 0 for key in keys)
        return sum(int(count) for count in counts if 0 < count < 2**32)

    def time(self, key: str) -> float | None:
        """A field as a Unix time, if it is an ISO date or a number of seconds or milliseconds."""
        if (number := self._number(key)) is not None:
            return number / 1000 if number > _MOST_SECONDS else number
        with suppress(TypeError, ValueError, OverflowError, OSError):
            return datetime.fromisoformat(self.get(key)).timestamp()
        return None

    def _number(self, key: str) -> float | None:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(self.get(key), float, strict=False)
        return None

    def elements(self) -> list["Record"]:
        return [Record(value, self.line, f"{self.path}[{at}]") for at, value in enumerate(self.as_shape(list))]

    def as_shape(self, shape: type[_Shape]) -> _Shape:
        with self._located():
            return msgspec.convert(self.value, shape)

    def as_message(self, format_name: str) -> Json:
        message: Json = self.as_shape(dict)
        with self._located():
            FORMATS[format_name].read(message)
        return message

    @contextmanager
    def _located(self) -> Iterator[None]:
        try:
            yield
        except msgspec.ValidationError as error:
            problem, _, inner = str(error).partition(" - at `$")
            path = self.path + inner.removesuffix("`")
            raise Unreadable(self.line, f"{problem} - at `{path}`", path) from None


def split_records(text: str) -> tuple[list[Record], list[str]]:
    """The file's values, or the elements of its one list, and any warning."""
    records: list[Record] = []
    warnings: dict[str, str] = {}

    def not_a_number(word: str) -> None:
        warnings.setdefault(word, f"{word}, in the record from line {line}, is not JSON and was read as null.")

    decoder = json.JSONDecoder(parse_constant=not_a_number)  # unlike msgspec, it says where a value ends
    line, counted, end = 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if not _is_cut_off(text[start:]):
                raise Unreadable(error.lineno, _describe(error, line)) from None
            if not records or "\n{" in text[start:]:  # the records after it would pass for its inside
                raise Unreadable(line, "the JSON that starts here is cut off before its end") from None
            return records, [*warnings.values(), f"The last record, from line {line}, is cut off and was left out."]
        except RecursionError:
            raise Unreadable(line, _TOO_DEEP) from None
        except ValueError:
            raise Unreadable(line, "a number has too many digits") from None
        if is_too_deep(text[start:end].encode()):
            raise Unreadable(line, _TOO_DEEP)
        records.append(Record(value, line))
    if not records:
        raise Unreadable(None, "the file is empty")
    if len(records) > 1:
        return records, [*warnings.values()]
    whole = Record(records[0].value, None)
    return whole.elements() if isinstance(whole.value, list) else [whole], [*warnings.values()]


def decompressed(data: bytes) -> bytes:
    """Codex compresses its older logs with Zstandard. Any other file is returned as it is."""
    if not data.startswith(_ZSTANDARD):
        return data
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        return zstd.decompress(data)
    except zstd.ZstdError as error:
        raise Unreadable(None, f"the file is compressed with Zstandard, but damaged: {error}") from None


def decode_text(data: bytes) -> str:
    try:
        # An incremental decoder holds back half a character at the end, as a write that was cut off may leave.
        return codecs.getincrementaldecoder("utf-8-sig")().decode(mend(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(line, f"not UTF-8 (byte 0x{error.object[error.start]:02x}); save the file as UTF-8") from None


def _is_cut_off(rest: str) -> bool:
    """Whether it is the valid beginning of an object or a list."""
    try:
        # Half a number, such as "1.", would be called malformed.
        msgspec.json.decode(rest.rstrip().rstrip("+-.eE"), type=msgspec.Raw)
    except msgspec.DecodeError as error:
        return rest.startswith(("{", "[")) and "truncated" in str(error)
    except RecursionError:
        pass
    return False


def _describe(error: json.JSONDecodeError, first_line: int) -> str:
    within = f", in the record that starts on line {first_line}" if first_line != error.lineno else ""
    found = mask(error.doc[error.pos : error.pos + _MASKED])[:_QUOTED].partition("\n")[0].rstrip("\r")
    if error.doc.startswith(("\n", "\r"), error.pos):
        return f"not valid JSON: the line ends inside a string{within}"
    return f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}, found {found!r}{within}"


def unknown_type_warnings(records: list[Record], known_types: tuple[str, ...]) -> list[str]:
    """Hosts keep adding types of record. Most can be ignored, but the user is told of any that holds a message."""
    spoken = (record for record in records if record.child("message").get("role") is not None)
    return left_out_warnings(spoken, known_types)


def left_out_warnings(messages: Iterable[Record], known_types: tuple[str, ...]) -> list[str]:
    types = (record.get("type") for record in messages)
    unknown = dict.fromkeys(repr(kind) for kind in types if kind not in known_types)
    return [f"Messages in records of the unknown type {kind} were left out." for kind in unknown]
