"""Where things are under `stateDir`.

<name>/transcript.md
<name>/<attachment id>.png
<name>/record/record.sqlite3
<name>/record/borrowed.json    the files of other conversations that a fork cites
<name>/forks/<name>            empty: that fork may cite files here
<name>/forks/<file>            empty: that file's conversation was deleted, and only its forks may cite it
<name>/transcript2.md          the transcript of the next conversation under the same key, and so on
swept                          empty: its time is that of the last sweep for `retention`
namespace-<name>/              the same again, for each namespace but the default
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from turnfold_protocol.errors import invalid_params
from turnfold_server.stores.store import DEFAULT_NAMESPACE, POSTGRES_SCHEMES, USE_RESOLUTION_SECONDS, id_of

TRANSCRIPT = "transcript.md"
RECORD = "record"
FORKS = "forks"
SWEPT = "swept"
PART = ".part"  # ends the name of what is half written or half removed

_DATABASE = "record.sqlite3"
_REMEMBERED_PATHS = 256  # Every step needs its conversation's paths, and pathlib is slow to make one.
_NAME = re.compile(r"[0-9a-f]{24}")
FolderName = Annotated[str, Meta(pattern=rf"\A{_NAME.pattern}\Z")]
_TRANSCRIPT = re.compile(r"transcript(?:[2-9]|[1-9]\d{1,3})?\.md", re.ASCII)
_ATTACHMENT = re.compile(r"[0-9a-f]{16}\.\w+")


def resolve_state_dir(given: str | None) -> Path:
    if not given:
        import platformdirs  # off the start-up path of a host that names its own

        return platformdirs.user_data_path("turnfold", appauthor=False) / "state"
    if given.startswith(POSTGRES_SCHEMES):  # Views would cite its password in their paths.
        raise invalid_params("initializationOptions.stateDir", "Expected a folder. A database's URL belongs in `store`")
    try:
        if "\0" not in given:
            return Path(given).expanduser().absolute()
    except RuntimeError:  # `~name` of no user
        pass
    raise invalid_params("initializationOptions.stateDir", "Expected the path of a folder")


def namespace_folder(state_dir: Path, namespace: str) -> Path:
    return state_dir if namespace == DEFAULT_NAMESPACE else state_dir / f"namespace-{id_of(namespace)}"


@lru_cache(_REMEMBERED_PATHS)
def folder_of(state_dir: Path, key: str) -> Path:
    """A host's key is any text, so it is never itself part of a path."""
    return state_dir / id_of(key)


def transcript_in(folder: Path) -> Path:
    """That of the conversation which now has the folder."""
    return next(path for path in transcripts_in(folder) if not is_orphan(path))


def transcripts_in(folder: Path) -> Iterator[Path]:
    return (_transcript(folder, number) for number in count(1))


@lru_cache(_REMEMBERED_PATHS)
def _transcript(folder: Path, number: int) -> Path:
    return folder / (TRANSCRIPT if number == 1 else f"transcript{number}.md")


@lru_cache(_REMEMBERED_PATHS)
def orphan_mark(file: Path) -> Path:
    return file.parent / FORKS / file.name


def is_orphan(file: Path) -> bool:
    """Whether the file outlived its conversation."""
    return os.access(orphan_mark(file), os.F_OK)


@lru_cache(_REMEMBERED_PATHS)
def database_path(folder: Path) -> Path:
    return folder / RECORD / _DATABASE


def folder_names(state_dir: Path) -> list[str]:
    """The names that could be conversations'. This and the next avoid pathlib, which is slow over thousands."""
    try:
        return list(filter(_NAME.fullmatch, os.listdir(state_dir)))  # noqa: PTH208
    except FileNotFoundError:
        return []


def has_database(state_dir: Path, name: str) -> bool:
    return os.path.exists(f"{state_dir}/{name}/{RECORD}/{_DATABASE}")  # noqa: PTH110


def conversation_folders(state_dir: Path) -> list[Path]:
    """`stateDir` may hold other things too, which are left alone."""
    return [state_dir / name for name in sorted(folder_names(state_dir)) if is_conversation(state_dir, name)]


def is_conversation(state_dir: Path, name: str) -> bool:
    folder = state_dir / name
    return bool(_NAME.fullmatch(name)) and folder.is_dir() and not folder.is_symlink() and _is_ours(folder)


def is_attachment(path: Path) -> bool:
    return bool(_ATTACHMENT.fullmatch(path.name))


def is_cited_file(folder: str, name: str) -> bool:
    """Whether these could name a conversation's folder and a file that its views cite."""
    return bool(_NAME.fullmatch(folder) and (_TRANSCRIPT.fullmatch(name) or _ATTACHMENT.fullmatch(name)))


def cited_files(folder: Path) -> list[Path]:
    """The files that a view can cite: transcripts and attachments."""
    return [entry for entry in entries(folder) if is_cited_file(folder.name, entry.name)]


def own_files(folder: Path) -> list[Path]:
    """Those of the conversation which now has the folder."""
    return [file for file in cited_files(folder) if not is_orphan(file)]


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except FileNotFoundError:
        return []


def mark_used(folder: Path) -> None:
    """The folder's time is that of the last use. Unlike a row, it can be set with no lock and on a full disk."""
    with suppress(OSError):
        if time.time() - last_used(folder) > USE_RESOLUTION_SECONDS:
            os.utime(folder)


def last_used(folder: Path) -> float:
    return folder.stat().st_mtime


def _is_ours(folder: Path) -> bool:
    try:
        return database_path(folder).exists() or all(
            entry.name in (RECORD, FORKS) or entry.suffix == PART or is_cited_file(folder.name, entry.name)
            for entry in entries(folder)
        )
    except PermissionError:  # as after a run under sudo: its user should hear of it
        return True
