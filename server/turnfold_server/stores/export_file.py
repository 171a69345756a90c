"""The file that `turnfold export` writes: JSON Lines, with a header, a line for each conversation, and their count."""

from collections.abc import Iterable, Iterator
from typing import IO

import msgspec

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.stores.encoding import FORMAT_VERSION, Damaged, check_members, decoded, encoded
from turnfold_server.stores.store import Contents

_LONGEST_HEADER = 1000


class _Header(msgspec.Struct, rename="camel"):
    turnfold_export: int  # the format version


class _Conversation(msgspec.Struct, tag="conversation"):
    checksum: int
    contents: msgspec.Raw


class _End(msgspec.Struct, tag="end"):
    """Without it, a file that was cut off between two lines would pass for a whole one."""

    conversations: int


def write_export(file: IO[bytes], conversations: Iterable[Contents]) -> int:
    """Gives the number written."""
    count = 0
    file.write(msgspec.json.encode(_Header(FORMAT_VERSION)) + b"\n")
    for contents in conversations:
        checksum, body = encoded(contents)
        file.write(msgspec.json.encode(_Conversation(checksum, msgspec.Raw(body))) + b"\n")
        count += 1
    file.write(msgspec.json.encode(_End(count)) + b"\n")
    return count


def read_export(file: IO[bytes]) -> Iterator[Contents | TurnfoldError]:
    """Gives an error in the place of each damaged line, so that the others can still be restored."""
    _check_header(file.readline(_LONGEST_HEADER))
    count, expected = 0, None
    for number, line in enumerate(file, 2):
        if line.isspace():
            continue
        try:
            entry = msgspec.json.decode(line, type=_Conversation | _End)
            if isinstance(entry, _End):
                expected = entry.conversations
                continue
            found: Contents | TurnfoldError = _contents(entry)
        except (msgspec.DecodeError, UnicodeDecodeError, Damaged):
            found = _unusable(f"Line {number:,} of the export is damaged, and was skipped.")
        count += 1
        yield found
    if count != expected:
        yield _unusable("The export is incomplete: some conversations may be missing from it.")


def _check_header(line: bytes) -> None:
    try:
        version = msgspec.json.decode(line, type=_Header).turnfold_export
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise _unusable("That is not a file from `turnfold export`.") from None
    if version > FORMAT_VERSION:
        cause = f"A newer Turnfold wrote that export, in format version {version}"
        raise _unusable(f"{cause}, and this one reads up to {FORMAT_VERSION}. Upgrade Turnfold.")


def _contents(entry: _Conversation) -> Contents:
    contents = decoded((entry.checksum, bytes(entry.contents)), Contents)
    check_members(contents.originals, {each.handle for each in contents.originals})
    return contents


def _unusable(message: str) -> TurnfoldError:
    return TurnfoldError(ErrorCode.INVALID_PARAMS, message)
