"""Looks over what is stored, and checks it for damage. Looking does not count as use."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.service.activity import NO_ACTIVITY, Activity
from turnfold_server.stores.encoding import Damaged, cited_handles
from turnfold_server.stores.sqlite import layout, tables
from turnfold_server.stores.sqlite.database import Databases, peek
from turnfold_server.stores.sqlite.disk import scratch_folder, size_of
from turnfold_server.stores.sqlite.failures import failures_named
from turnfold_server.stores.sqlite.schema import create_database
from turnfold_server.stores.store import Stored, store_failure


def survey(state_dir: Path) -> list[Stored]:
    """Every stored conversation, the most recently used first."""
    with failures_named(state_dir):
        found = filter(None, map(describe, layout.conversation_folders(state_dir)))
        return sorted(found, key=lambda stored: stored.last_used, reverse=True)


def glance(state_dir: Path) -> list[Stored]:
    """Ages and sizes, with no database opened. Each key is given as empty."""
    found = []
    with failures_named(state_dir):
        for folder in layout.conversation_folders(state_dir):
            with suppress(FileNotFoundError, PermissionError):
                key = "" if layout.has_database(state_dir, folder.name) else None
                found.append(
                    Stored(id=folder.name, session_key=key, last_used=_last_used(folder), bytes=size_of(folder))
                )
    return found


def _last_used(folder: Path) -> datetime:
    return datetime.fromtimestamp(int(layout.last_used(folder)), UTC)


def find(state_dir: Path, key_or_id: str) -> Stored | None:
    with failures_named(state_dir):
        by_id = state_dir / key_or_id if layout.is_conversation(state_dir, key_or_id) else None
        return describe(layout.folder_of(state_dir, key_or_id)) or (describe(by_id) if by_id else None)


def activities(state_dir: Path) -> list[Activity]:
    found = []
    with failures_named(state_dir):
        for folder in layout.conversation_folders(state_dir):
            with suppress(TurnfoldError):
                found.append(peek(folder, tables.read_activity, NO_ACTIVITY))
    return found


def describe(folder: Path) -> Stored | None:
    try:
        stored = Stored(id=folder.name, last_used=_last_used(folder))
    except FileNotFoundError:
        return None
    try:
        with failures_named(folder):
            files, stored.bytes = layout.cited_files(folder), size_of(folder)
            stored.attachments = sum(map(layout.is_attachment, files))
            stored.transcript_path = str(transcript) if (transcript := layout.transcript_in(folder)) in files else None
            peek(folder, lambda db: _add_record(stored, db), None)
    except TurnfoldError as error:
        stored.problem = error.message
    return stored


def _add_record(stored: Stored, db: sqlite3.Connection) -> None:
    stored.session_key = tables.read_key(db)
    stored.add(tables.read_activity(db))
    stored.archived_items, stored.archived_characters = tables.read_archive_size(db)
    record = tables.read_record(db).record
    stored.plans, stored.blocks = len(record.plans), len(record.kernel.blocks)
    stored.stages = record.plans[0].stages if record.plans else ()


def nearest_existing(state_dir: Path) -> Path:
    return next((folder for folder in (state_dir, *state_dir.parents) if folder.exists()), state_dir)


def check_writable(state_dir: Path) -> None:
    """Leaves nothing behind. Where there is no `stateDir` yet, it tries the folder that would hold it."""
    with failures_named(state_dir), scratch_folder(nearest_existing(state_dir)) as scratch:
        create_database(scratch / "trial", "")


def check_conversation(folder: Path) -> None:
    """Raises the error that a call would raise on reaching the damage."""
    with closing(Databases()) as databases:
        databases.read(folder, lambda db: _check_database(db, folder), None)


def _check_database(db: sqlite3.Connection, folder: Path) -> None:
    if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        raise Damaged("its database")
    record, handles = tables.read_record(db).record, tables.read_handles(db)
    plans, cited = record.plans, cited_handles(record)
    if not all(tables.read_originals(db, [handle]) for handle in cited.union(handles)):
        raise Damaged("its archive")

    texts = [edit.text for plan in plans for edit in plan.edits.values() if edit.action == "link"]
    texts += [line.text for plan in plans for note in plan.notes for line in note.lines]
    texts += [plan.transcript_path for plan in plans if handles and not plan.is_empty]
    ours = re.compile(re.escape(f"{folder.parent}{os.sep}") + rf"[0-9a-f]+{re.escape(os.sep)}\w+\.\w+")
    if missing := sorted({path for text in texts for path in ours.findall(text) if not Path(path).is_file()}):
        cause = f"{len(missing)} file(s) that its views cite are missing, such as {missing[0]}"
        raise store_failure(folder, cause, "Restore them from a backup. Its handles still recall.")
