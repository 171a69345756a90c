"""Reads all that is stored for a conversation, to find damage before a call does."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from turnfold_server.stores import tables
from turnfold_server.stores.database import Databases
from turnfold_server.stores.disk import scratch_folder
from turnfold_server.stores.failures import Damaged, failures_named, store_failure
from turnfold_server.stores.schema import create_database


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
    plans, handles = tables.read_record(db).record.plans, tables.read_handles(db)
    cited = {note.handle for plan in plans for note in plan.notes if note.handle}
    if not all(tables.read_originals(db, [handle]) for handle in cited.union(handles)):
        raise Damaged("its archive")

    texts = [edit.text for plan in plans for edit in plan.edits.values() if edit.action == "link"]
    texts += [line.text for plan in plans for note in plan.notes for line in note.lasting]
    texts += [plan.transcript_path for plan in plans if handles and not plan.is_empty]
    ours = re.compile(re.escape(f"{folder.parent}{os.sep}") + rf"[0-9a-f]+{re.escape(os.sep)}\w+\.\w+")
    if missing := sorted({path for text in texts for path in ours.findall(text) if not Path(path).is_file()}):
        cause = f"{len(missing)} file(s) that its views cite are missing, such as {missing[0]}"
        raise store_failure(folder, cause, "Restore them from a backup. Its handles still recall.")
