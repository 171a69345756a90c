"""tiktoken's vocabulary files: recognising, finding and installing them."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import platformdirs

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.stores.sqlite.disk import write_whole

_LARGEST_FILE = 8 << 20  # twice the larger vocabulary


class Definition(NamedTuple):
    sha256: str
    pattern: str  # splits a text into the pieces that are encoded one by one


# tiktoken states these only inside functions that download the vocabulary. A test compares the two.
DEFINITIONS = {
    "o200k_base": Definition(
        "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
        r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ),
    "cl100k_base": Definition(
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    ),
}
NAMES = tuple(DEFINITIONS)
URL = "https://openaipublic.blob.core.windows.net/encodings/{}.tiktoken"


@dataclass(frozen=True)
class Vocabulary:
    name: str
    data: bytes = field(compare=False, repr=False)  # the name determines it


def read(path: Path) -> Vocabulary:
    """The vocabulary in a file, known by its hash. Raises OSError or ValueError for any other path."""
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    with path.open("rb") as file:
        data = file.read(_LARGEST_FILE)
    sha256 = hashlib.sha256(data).hexdigest()
    for name in NAMES:
        if DEFINITIONS[name].sha256 == sha256:
            return Vocabulary(name, data)
    raise ValueError(f"{path} has the hash of neither {' nor '.join(NAMES)}")


def find(name: str) -> Vocabulary | None:
    """The installed vocabulary of this name, if there is an intact one."""
    for locate in (_own_path, _tiktoken_path):
        with suppress(OSError, ValueError):
            if (path := locate(name)) and (found := read(path)).name == name:
                return found
    return None


def install(wanted: str | None = None, source: Path | None = None) -> Path:
    """Install the vocabulary in `source`, or else download one: by default the first."""
    name = wanted or NAMES[0]
    if name not in NAMES:
        raise TurnfoldError(ErrorCode.INVALID_PARAMS, f"Unknown vocabulary {name!r}: choose {' or '.join(NAMES)}")
    try:
        vocabulary = read(source) if source else _download(name)
    except (OSError, ValueError) as error:
        remedy = f"Get {URL.format(name)} some other way, and run `turnfold tokenizer install --from FILE`"
        raise TurnfoldError(ErrorCode.INVALID_PARAMS, f"Cannot get the vocabulary: {error}. {remedy}") from error
    if wanted not in (None, vocabulary.name):
        raise TurnfoldError(ErrorCode.INVALID_PARAMS, f"{source} holds {vocabulary.name}, not {wanted}")
    target = _own_path(vocabulary.name)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_whole(target, vocabulary.data)
        target.chmod(0o644)  # it is public data, and one user may install it for others
    except OSError as error:
        raise TurnfoldError(ErrorCode.STORE_FAILED, f"Cannot write {target}: {error}") from error
    return target


def _download(name: str) -> Vocabulary:
    from tiktoken.load import read_file_cached

    return Vocabulary(name, read_file_cached(URL.format(name), DEFINITIONS[name].sha256))


def _own_path(name: str) -> Path:
    folder = os.environ.get("TURNFOLD_TOKENIZER_DIR") or platformdirs.user_data_path("turnfold") / "tokenizers"
    return Path(folder, f"{name}.tiktoken")


def _tiktoken_path(name: str) -> Path | None:
    """Where tiktoken would have cached it. Its own look-up cannot be used, since a miss downloads.

    Only a folder that the user named counts. tiktoken's default is in the shared temporary folder, where anyone could
    add or remove a file, and so change every count and plan.
    """
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR"))
    if not folder:
        return None
    return Path(folder, hashlib.sha1(URL.format(name).encode(), usedforsecurity=False).hexdigest())
