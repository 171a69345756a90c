"""Finds conversations by their keys, when folders are named only by a hash."""

from contextlib import suppress
from pathlib import Path

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.stores.sqlite import layout, tables
from turnfold_server.stores.sqlite.database import peek
from turnfold_server.stores.sqlite.failures import failures_named
from turnfold_server.stores.store import id_of


class Keys:
    """A folder's key never changes, so each is read once. No shared index is kept, which would outlive a deletion."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._by_name: dict[str, str] = {}

    def starting_with(self, prefix: str) -> list[str]:
        with failures_named(self._state_dir):
            known, names = self._by_name, layout.folder_names(self._state_dir)
            self._by_name = known = {name: key for name in names if (key := known.get(name) or self._read(name))}
            found = (name for name, key in known.items() if key.startswith(prefix))
            return sorted(known[name] for name in found if layout.has_database(self._state_dir, name))

    def _read(self, name: str) -> str | None:
        with suppress(TurnfoldError):
            if id_of(key := peek(self._state_dir / name, tables.read_key, "")) == name:
                return key
        return None
