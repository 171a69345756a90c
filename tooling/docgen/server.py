"""The real server, except that its transcripts appear to be under `/state`, and its times and sizes are fixed.

A view cites its transcript's path, so with a real folder the token counts would differ from one machine to the next.
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from docgen.examples import STATE_DIR
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_protocol.session import ListedSession
from turnfold_server.lsp import serve
from turnfold_server.service import Host, Resources, Service
from turnfold_server.stores.sqlite.files import Folders
from turnfold_server.stores.sqlite.layout import resolve_state_dir
from turnfold_server.stores.sqlite.records import SqliteRecords
from turnfold_server.tokenizers import open_counter

_NOW = 1_800_000_000
_BYTES = 40_000


class _NeutralFolders(Folders):
    def __init__(self, state_dir: Path) -> None:
        super().__init__(state_dir)
        self._real = Folders(state_dir)

    def transcript_path(self, key: str) -> str:
        return str(PurePosixPath(STATE_DIR, *Path(self._real.transcript_path(key)).parts[-2:]))

    def has_transcript(self, key: str) -> bool:
        return self._real.has_transcript(key)

    def append_entries(self, key: str, entries: Iterable[str]) -> None:
        self._real.append_entries(key, entries)


class _NeutralRecords(SqliteRecords):
    def describe(self, keys: Sequence[str]) -> list[ListedSession]:
        return [replace(each, last_used=_NOW, bytes=_BYTES) for each in super().describe(keys)]


def _open_service(options: InitializationOptions, host: Host) -> Service:
    folder = resolve_state_dir(options.state_dir)
    counter = open_counter(options.tokenizer)
    return Service(Resources(_NeutralRecords(folder), _NeutralFolders(folder), counter, host, clock=lambda: _NOW))


if __name__ == "__main__":
    sys.exit(serve(_open_service))
