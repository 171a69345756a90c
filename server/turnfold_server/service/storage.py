"""What the service needs from its stores. Methods block, are called from worker threads, and raise `TurnfoldError`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol, runtime_checkable

from turnfold_engine.base.originals import Original
from turnfold_engine.base.record import Record
from turnfold_protocol.host import AttachmentInfo
from turnfold_protocol.session import ListedSession
from turnfold_server.service.activity import Activity

SUBAGENT = "/"  # A subagent's key is its parent's, then this, then any name.


class Saved(NamedTuple):
    record: Record
    version: str | None  # No version is used twice. A key with no record has None.


UNSAVED = Saved(Record(), None)


class Change(NamedTuple):
    """A store commits this whole or not at all."""

    record: Record | None  # None leaves the record alone.
    expected: str | None  # The version that it replaces.
    originals: Sequence[Original] = ()
    inherit: str | None = None  # A key whose archive and summaries this one is to have as well.
    inherit_version: str | None = None  # That key's version when it was read. A deletion since is a `Conflict`.


class Conflict(Exception):
    """Another server changed the record first."""


class RecordStore(Protocol):
    def load(self, key: str, known: Saved = UNSAVED) -> Saved:
        """Gives `known` back if that is still the latest."""

    def commit(self, key: str, change: Change) -> str | None:
        """Gives the record's version. A change with originals is durable on return. Raises `Conflict`."""

    def originals(self, key: str, handles: Collection[str]) -> dict[str, Original]: ...

    def search(self, key: str, terms: Sequence[str], limit: int) -> list[Original]:
        """Gives the best first. Each term is plain text, to be found anywhere in an original, ignoring case.

        Only the kind `text` is searched, except that the one term `SOURCES_TERM` gives those of the kind `sources`, the
        oldest first. Without them, hits name no tool.
        """

    def summary(self, key: str, job: str) -> str | None: ...

    def save_summary(self, key: str, job: str, text: str) -> None: ...

    def archive_size(self, key: str) -> tuple[int, int]:
        """Gives the number of originals, and of their characters."""

    def delete(self, key: str) -> bool:
        """Says whether there was anything."""

    def close(self) -> None: ...


@runtime_checkable
class SummaryClaims(Protocol):
    """A `RecordStore` may also have these, so that two servers that need a summary at once pay for it once."""

    def claim_summary(self, key: str, job: str, seconds: float) -> bool:
        """False while another server has the job. A claim lapses after `seconds`, in case its server has died."""

    def release_summary(self, key: str, job: str) -> None: ...


@runtime_checkable
class Catalog(Protocol):
    """A `RecordStore` may also have these, for listing, deleting by prefix and `turnfold stats`. None counts as use."""

    def keys(self, prefix: str = "", after: str = "", limit: int | None = None) -> list[str]:
        """The stored keys that start with `prefix` and sort after `after`, by code point."""

    def describe(self, keys: Sequence[str]) -> list[ListedSession]:
        """In the same order, leaving out any that is not stored."""

    def add_activity(self, activities: Mapping[str, Activity]) -> None:
        """By key. It skips a key that is not stored, and need not be durable."""


class FileStore(Protocol):
    """Files that the agent can open with its own tools. A write is durable on return.

    An empty path means that there is no such file. A view then cites no transcript, and an attachment by its handle.
    """

    def transcript_path(self, key: str) -> str: ...

    def has_transcript(self, key: str) -> bool: ...

    def append_transcript(self, key: str, text: str) -> None: ...

    def attachment_path(self, key: str, info: AttachmentInfo) -> str: ...

    def write_attachment(self, key: str, info: AttachmentInfo, content: bytes) -> None: ...

    def delete(self, key: str) -> bool: ...


@runtime_checkable
class SharedFiles(Protocol):
    """A `FileStore` that several servers and forks share may also have these."""

    def locked(self, key: str, *, create: bool) -> AbstractContextManager[bool]:
        """Held over a commit with its files, and over a deletion. Without `create`, False means that it has none."""

    def keeps_for_fork(self, key: str) -> bool:
        """Whether files of a deleted conversation are still there."""


@runtime_checkable
class TranscriptEntries(Protocol):
    """A `FileStore` may also have this. As one string, a transcript takes four bytes a character if it has an emoji."""

    def append_entries(self, key: str, entries: Iterable[str]) -> None:
        """Does what `append_transcript` would do with the entries joined."""
