"""Transcripts and attachments, in a folder for each conversation."""

import mimetypes
import os
import shutil
import tempfile
from pathlib import Path

from turnfold_protocol.host import AttachmentInfo
from turnfold_server.stores.layout import failures_named, make_private_folder, private_opener, stored_name


class Folders:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir

    def transcript_path(self, key: str) -> str:
        return str(self._folder(key) / "transcript.md")

    def has_transcript(self, key: str) -> bool:
        with failures_named(self._state_dir):
            return Path(self.transcript_path(key)).is_file()

    def append_transcript(self, key: str, text: str) -> None:
        with failures_named(self._state_dir):
            make_private_folder(self._folder(key))
            with open(self.transcript_path(key), "ab", opener=private_opener) as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())

    def attachment_path(self, key: str, info: AttachmentInfo) -> str:
        # The suffix comes from a table and never from the message, and lets the agent's tools know the file.
        suffix = ".webp" if info.media_type == "image/webp" else mimetypes.guess_extension(info.media_type)
        return str(self._folder(key) / f"{info.id}{suffix or '.bin'}")

    def write_attachment(self, key: str, info: AttachmentInfo, content: bytes) -> None:
        path = Path(self.attachment_path(key, info))
        with failures_named(self._state_dir):
            if path.is_file():
                return
            make_private_folder(path.parent)
            with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(path)

    def delete(self, key: str) -> bool:
        with failures_named(self._state_dir):
            if exists := self._folder(key).is_dir():
                shutil.rmtree(self._folder(key))
            return exists

    def _folder(self, key: str) -> Path:
        return self._state_dir / stored_name(key)
