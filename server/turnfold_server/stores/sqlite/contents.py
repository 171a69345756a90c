"""Reads and writes a whole conversation, with the files that its views cite."""

import os
import sqlite3
from contextlib import closing, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.stores.sqlite import layout, shared_files, tables
from turnfold_server.stores.sqlite.database import Databases
from turnfold_server.stores.sqlite.disk import append, write_in, write_whole
from turnfold_server.stores.store import Contents, Stored


def read_contents(state_dir: Path, stored: Stored) -> Contents | None:
    folder = state_dir / stored.id

    def read(db: sqlite3.Connection) -> Contents:
        record, version = tables.read_record(db)
        return Contents(
            session_key=tables.read_key(db),
            last_used=stored.last_used,
            record=record if version else None,
            originals=list(tables.read_originals(db, tables.read_handles(db)).values()),
            summaries=tables.read_summaries(db),
            activity=tables.read_activity(db),
            # Files are written before the record that cites them, so reading them after it misses none.
            files=_read_files(folder),
        )

    with closing(Databases()) as databases:
        return databases.read(folder, read, None)


def write_contents(state_dir: Path, contents: Contents, *, replace: bool) -> bool:
    folder = layout.folder_of(state_dir, contents.session_key)
    if not all(layout.is_cited_file(owner, name) for owner, files in contents.files.items() for name in files):
        raise TurnfoldError(ErrorCode.INVALID_PARAMS, "It lists a file that Turnfold could not have written.")

    def write(db: sqlite3.Connection) -> bool:
        if not replace and (tables.read_version(db) or tables.read_handles(db)):
            return False
        _write_files(folder, contents.files)
        tables.write_originals(db, contents.originals)
        for job, text in contents.summaries.items():
            tables.write_summary(db, job, text)
        tables.write_activity(db, contents.activity)
        if contents.record:
            tables.write_record(db, contents.record)
        return True

    is_new = not layout.database_path(folder).exists()
    with closing(Databases()) as databases:
        size = sum(len(each.text) for each in contents.originals)
        is_written = databases.write(folder, contents.session_key, write, durable=True, size=size)
    if is_new:
        with suppress(OSError):
            os.utime(folder, (contents.last_used.timestamp(),) * 2)
    return is_written


def _read_files(folder: Path) -> dict[str, dict[str, bytes]]:
    files: dict[str, dict[str, bytes]] = {}
    for owner, sizes in shared_files.read_manifest(folder).items():
        held = (path for path in layout.cited_files(folder.parent / owner) if path.name in sizes)
        files[owner] = {path.name: path.read_bytes()[: sizes[path.name]] for path in held}
    own = {path.name: path.read_bytes() for path in layout.own_files(folder)}
    return files | {folder.name: own}


def _write_files(folder: Path, files: dict[str, dict[str, bytes]]) -> None:
    borrowed: shared_files.SharedFiles = {}
    for owner, held in files.items():
        for name, content in held.items():
            path = folder.parent / owner / name
            if owner == folder.name:
                path = _made_own(path, content)
            else:
                borrowed.setdefault(owner, {})[name] = len(content)
                if not path.exists():  # Until its owner is imported, it belongs to no conversation.
                    shared_files.orphan(path)
            write = write_whole if layout.is_attachment(path) else _restore_transcript
            write_in(path.parent, partial(write, path, content))
    shared_files.borrow(folder, borrowed)


def _made_own(path: Path, content: bytes) -> Path:
    """A transcript keeps its name, which views cite, unless that of another conversation has it."""
    if not layout.is_attachment(path):
        present = path.read_bytes() if layout.is_orphan(path) and path.exists() else b""
        if not (content.startswith(present) or present.startswith(content)):
            return layout.transcript_in(path.parent)
        for earlier in takewhile(lambda each: each != path, layout.transcripts_in(path.parent)):
            shared_files.orphan(earlier)
    shared_files.adopt(path)
    return path


def _restore_transcript(path: Path, content: bytes) -> None:
    """A transcript only grows, since other conversations may cite what it holds already."""
    present = path.read_bytes() if path.exists() else b""
    if content not in present:
        append(path, content.removeprefix(present))
