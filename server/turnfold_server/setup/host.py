"""What set-up needs to know of a coding agent."""

import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.setup.pieces import Piece

_HOST_SECONDS = 60


class SetupError(TurnfoldError):
    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.INVALID_REQUEST, message)


class Host(ABC):
    name: str  # as in the config file
    title: str
    program: str
    afterwards = "Sessions that you start from now on are pruned."

    @abstractmethod
    def piece(self) -> Piece:
        """What makes the host use Turnfold. Raises `SetupError` if nothing can."""

    def pieces(self) -> list[Piece]:
        """Every place where an earlier set-up may have put it."""
        return [self.piece()]

    def is_installed(self) -> bool:
        return shutil.which(self.program) is not None

    def obstacles(self) -> Iterator[str]:
        """What the user must mend before the piece is written, each with its remedy."""
        yield from ()

    def faults(self) -> Iterator[str]:
        """Why the piece, though it is in place, has no effect. This may run the host, but never calls a model."""
        yield from ()

    def _ask(self, *arguments: str, **variables: str) -> str | None:
        """All that the host prints, or None if it is not on PATH."""
        if (program := shutil.which(self.program)) is None:
            return None
        try:
            ran = subprocess.run(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=os.environ | variables,
                timeout=_HOST_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise SetupError(f"`{self.program} {' '.join(arguments)}` gave no answer in {_HOST_SECONDS} s.") from None
        return ran.stdout + ran.stderr


def folder_in(variable: str, default: Path) -> Path:
    return Path(given).expanduser().absolute() if (given := os.environ.get(variable)) else default


def settings_in(path: Path) -> dict[str, Any]:
    """A host's JSON settings, which may have comments."""
    import json5

    try:
        text = path.read_text("utf-8-sig")
        # The parser is slow, and only a file that names Turnfold, or turns hooks off, can stand in its way.
        is_relevant = any(word in text for word in ("turnfold", "typescript", "disableAllHooks"))
        settings = json5.loads(text) if is_relevant else {}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, RecursionError) as error:
        problem = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error).replace("<string>:", "line ")
        raise SetupError(f"Cannot read {path}: {problem}. Mend it first.") from None
    return settings if isinstance(settings, dict) else {}
