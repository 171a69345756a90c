"""What set-up puts on disk. Each piece is marked, to be told from the user's own and taken away exactly."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

State = Literal["absent", "current", "outdated", "foreign"]

_MARK = "Written by `turnfold setup`, which replaces it. `turnfold setup --remove` deletes it"
_FIRST_LINE = re.compile(re.escape(_MARK).encode() + rb"(?:, with (\d+) new folders?)?\.\r?\n")
_OPENING, _CLOSING = "# >>> turnfold setup >>>", "# <<< turnfold setup <<<"
_BLOCK = re.compile(rf"(\r?\n)?(?<![^\n]){_OPENING}\r?\n(.*?){_CLOSING}(?:\r?\n|\Z)".encode(), re.DOTALL)


class File(NamedTuple):
    """A whole file. Its first line is the mark, which also says how many folders were made for it."""

    path: Path
    text: str
    comment: str = "//"

    def state(self) -> State:
        if not os.path.lexists(self.path):
            return "absent"
        if not (mark := self._mark()):
            return "foreign"
        return "current" if mark.string[mark.end() :] == os.fsencode(self.text) else "outdated"

    def writing(self) -> str:
        return f"write {self.path}"

    def removing(self) -> str:
        return f"delete {self.path}"

    def write(self) -> None:
        made = self.made_folders() or len(list(takewhile(lambda folder: not folder.exists(), self.path.parents)))
        folders = f", with {made} new folder{'s' * (made > 1)}" if made else ""
        _save(self.path, os.fsencode(f"{self.comment} {_MARK}{folders}.\n{self.text}"))

    def remove(self) -> None:
        made = self.made_folders()
        self.path.unlink()
        _remove_empty(self.path.parents[:made])

    def made_folders(self) -> int:
        return int(mark[1] or 0) if (mark := self._mark()) else 0

    def _mark(self) -> re.Match[bytes] | None:
        return _FIRST_LINE.search(self.path.read_bytes()) if self.path.is_file() else None


class Folder(NamedTuple):
    """A copy of `source`, in which `marked` takes the place of one file."""

    path: Path
    source: Path
    marked: File

    def state(self) -> State:
        if not os.path.lexists(self.path):
            return "absent"
        if self.path.is_symlink() or (state := self.marked.state()) in ("absent", "foreign"):
            return "foreign"
        return "outdated" if self._stale_files() else state

    def writing(self) -> str:
        return f"copy the plugin to {self.path}"

    def removing(self) -> str:
        return f"delete the folder {self.path}"

    def write(self) -> None:
        self.marked.write()  # first, so that a copy that is cut short is still known as ours
        for path, content in self._stale_files().items():
            _save(path, content)

    def remove(self) -> None:
        made = self.marked.path.parents[: self.marked.made_folders()]
        shutil.rmtree(self.path)
        _remove_empty(folder for folder in made if folder in self.path.parents)

    def _stale_files(self) -> dict[Path, bytes]:
        files = (path for path in self.source.rglob("*") if path.is_file())
        wanted = {self.path / path.relative_to(self.source): path.read_bytes() for path in files}
        del wanted[self.marked.path]
        return {path: content for path, content in wanted.items() if not path.is_file() or path.read_bytes() != content}


class Block(NamedTuple):
    """Lines at the end of a shell's start-up file. A line break stands before them unless they made the file."""

    path: Path
    text: str

    def state(self) -> State:
        content = self._content()
        if not (found := _BLOCK.search(content)):
            return "foreign" if _OPENING.encode() in content else "absent"
        return "current" if found[2] == os.fsencode(self.text) else "outdated"

    def writing(self) -> str:
        return f"add these lines to {self.path}\n{self._lines().rstrip()}"

    def removing(self) -> str:
        return f"take Turnfold's lines out of {self.path}"

    def write(self) -> None:
        content, lines = self._content(), os.fsencode(self._lines())
        if found := _BLOCK.search(content):
            _save(self.path, content[: found.start()] + (found[1] or b"") + lines + content[found.end() :])
        else:
            _save(self.path, content + b"\n" + lines if self.path.exists() else lines)

    def remove(self) -> None:
        content = self._content()
        while found := _BLOCK.search(content):
            before, after = content[: found.start()], content[found.end() :]
            if not (before or after or found[1]):
                return self.path.resolve().unlink()
            is_mid_line = before and after and not before.endswith(b"\n")
            content = before + (found[1] if is_mid_line else b"") + after
        return _save(self.path, content)

    def users_text(self) -> str:
        return os.fsdecode(_BLOCK.sub(b"\n", self._content()))

    def _lines(self) -> str:
        return f"{_OPENING}\n{self.text}{_CLOSING}\n"

    def _content(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


Piece = File | Folder | Block


def _save(path: Path, content: bytes) -> None:
    """All or nothing. A link stays a link, a file keeps its mode, and one that is read-only is refused."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        draft.touch(0o600 if path.exists() else 0o666)
        draft.write_bytes(content)
        if path.exists():
            path.open("ab").close()
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _remove_empty(folders: Iterable[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
