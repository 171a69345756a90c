"""Transcripts and attachments, in a folder for each conversation."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from turnfold_protocol.host import AttachmentInfo
from turnfold_server.stores.sqlite.disk import append, locked, size_of, sync_folder, write_in, write_whole
from turnfold_server.stores.sqlite.failures import failures_named
from turnfold_server.stores.sqlite.layout import cited_files, folder_of, is_orphan, transcript_in
from turnfold_server.stores.sqlite.shared_files import adopt, clear_folder

# A suffix lets the agent's tools know the file. The system's table differs between machines, and would let a message
# choose one that runs when it is opened.
_SUFFIXES = {
    "image/png": ".png",
    "image/jpeg": ".jpg",
    "image/jpg": ".jpg",
    "image/gif": ".gif",
    "image/webp": ".webp",
    "image/heic": ".heic",
    "image/heif": ".heif",
    "application/pdf": ".pdf",
    "application/json": ".json",
    "text/csv": ".csv",
    "text/markdown": ".md",
    "audio/mpeg": ".mp3",
    "audio/mp3": ".mp3",
    "audio/wav": ".wav",
    "audio/ogg": ".ogg",
    "audio/flac": ".flac",
    "video/mp4": ".mp4",
    "video/webm": ".webm",
}


class Folders:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir

    def transcript_path(self, key: str) -> str:
        return str(transcript_in(folder_of(self._state_dir, key)))

    def has_transcript(self, key: str) -> bool:
        path = Path(self.transcript_path(key))
        with failures_named(path.parent):
            return path.is_file()

    def append_transcript(self, key: str, text: str) -> None:
        self.append_entries(key, [text])

    def append_entries(self, key: str, entries: Iterable[str]) -> None:
        """A retry, or a repeated side request, adds nothing."""
        path, buffer = Path(self.transcript_path(key)), BytesIO()
        buffer.writelines(map(str.encode, entries))
        content = buffer.getvalue()
        with failures_named(path.parent):
            write_in(path.parent, lambda: _extend(path, content))

    def attachment_path(self, key: str, info: AttachmentInfo) -> str:
        media_type = info.media_type.partition(";")[0].strip().lower()
        suffix = _SUFFIXES.get(media_type, ".txt" if media_type.startswith("text/") else ".bin")
        return str(folder_of(self._state_dir, key) / f"{info.id}{suffix}")

    def write_attachment(self, key: str, info: AttachmentInfo, content: bytes) -> None:
        path = Path(self.attachment_path(key, info))
        with failures_named(path.parent):
            if size_of(path) != len(content) or not path.is_file():
                write_in(path.parent, lambda: write_whole(path, content))
            adopt(path)

    @contextmanager
    def locked(self, key: str, *, create: bool) -> Iterator[bool]:
        folder = folder_of(self._state_dir, key)
        with failures_named(folder), locked(folder, create=create) as exists:
            yield exists

    def keeps_for_fork(self, key: str) -> bool:
        folder = folder_of(self._state_dir, key)
        with failures_named(folder):
            return any(map(is_orphan, cited_files(folder)))

    def delete(self, key: str) -> bool:
        folder = folder_of(self._state_dir, key)
        with failures_named(folder):
            return clear_folder(folder)


def _extend(path: Path, content: bytes) -> None:
    is_new = not path.exists()
    append(path, content if is_new or not _ends_with(path, content) else b"")
    if is_new:
        sync_folder(path.parent)


def _ends_with(path: Path, content: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(content)))
        return file.read(len(content)) == content
