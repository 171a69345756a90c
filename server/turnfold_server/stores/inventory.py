"""What is stored, for a person to look over. Looking does not count as use."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.stores import tables
from turnfold_server.stores.database import Databases
from turnfold_server.stores.disk import size_of
from turnfold_server.stores.failures import failures_named
from turnfold_server.stores.layout import (
    TRANSCRIPT,
    cited_files,
    conversation_folders,
    folder_of,
    is_attachment,
    last_used,
)


class Stored(Struct, kw_only=True, rename="camel"):
    """One folder under `stateDir`."""

    id: str
    session_key: str | None = None  # None if the record is missing or unreadable
    last_used: datetime
    bytes: int = 0
    plans: int = 0
    blocks: int = 0
    archived_items: int = 0
    archived_characters: int = 0
    attachments: int = 0
    transcript_path: str | None = None
    stages: tuple[str, ...] = ()  # of the latest plan
    problem: str | None = None

    @property
    def is_leftover(self) -> bool:
        """Whether it has files but no record: kept for a fork, left by a crash, or written just before a commit."""
        return self.session_key is None and self.problem is None


def survey(state_dir: Path) -> list[Stored]:
    """Every stored conversation, the most recently used first."""
    with failures_named(state_dir):
        found = filter(None, map(_describe, conversation_folders(state_dir)))
        return sorted(found, key=lambda stored: stored.last_used, reverse=True)


def look_up(state_dir: Path, key_or_id: str) -> Stored:
    with failures_named(state_dir):
        by_id = (folder for folder in conversation_folders(state_dir) if folder.name == key_or_id)
        stored = _describe(folder_of(state_dir, key_or_id)) or next(map(_describe, by_id), None)
    if stored is None:
        message = f"There is no conversation {key_or_id[:80]!r} in {state_dir}. `turnfold status` lists them."
        raise TurnfoldError(ErrorCode.INVALID_PARAMS, message)
    return stored


def _describe(folder: Path) -> Stored | None:
    try:
        stored = Stored(id=folder.name, last_used=datetime.fromtimestamp(int(last_used(folder)), UTC))
    except FileNotFoundError:
        return None
    try:
        with failures_named(folder), closing(Databases()) as databases:
            files, stored.bytes = cited_files(folder), size_of(folder)
            stored.attachments = sum(map(is_attachment, files))
            stored.transcript_path = str(folder / TRANSCRIPT) if folder / TRANSCRIPT in files else None
            databases.read(folder, lambda db: _add_record(stored, db), None)
    except TurnfoldError as error:
        stored.problem = error.message
    return stored


def _add_record(stored: Stored, db: sqlite3.Connection) -> None:
    stored.session_key = tables.read_key(db)
    stored.archived_items, stored.archived_characters = tables.read_archive_size(db)
    record = tables.read_record(db).record
    stored.plans, stored.blocks = len(record.plans), len(record.kernel.blocks)
    stored.stages = record.plans[0].stages if record.plans else ()
