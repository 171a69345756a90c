"""A whole store: the two parts that the service uses, and what the commands need besides."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from turnfold_engine.base.originals import Original
from turnfold_engine.base.record import Record
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.session import ListedSession
from turnfold_server.service.activity import NO_ACTIVITY, Activity
from turnfold_server.service.storage import Catalog, FileStore, RecordStore
from turnfold_server.stores.encoding import is_intact

if TYPE_CHECKING:
    from turnfold_server.stores.collection import Collection

DEFAULT_NAMESPACE = "default"
POSTGRES_SCHEMES = ("postgresql://", "postgres://")
USE_RESOLUTION_SECONDS = 60  # The time of last use is written no more often than this.


def id_of(key: str) -> str:
    """A host's key is any text, of any length, so a hash names the conversation in paths and indexes."""
    return hashlib.sha256(key.encode()).hexdigest()[:24]


class Stored(Struct, kw_only=True, rename="camel"):
    """What `turnfold status` says of one conversation."""

    id: str
    session_key: str | None = None  # None if the record is missing or unreadable
    last_used: datetime
    bytes: int = 0
    plans: int = 0
    blocks: int = 0
    archived_items: int = 0
    archived_characters: int = 0
    attachments: int = 0
    transcript_path: str | None = None
    stages: tuple[str, ...] = ()  # of the latest plan
    problem: str | None = None
    host_name: str | None = None
    project: str | None = None
    first_prompt: str | None = None

    @property
    def is_leftover(self) -> bool:
        """Whether it has files but no record: kept for a fork, left by a crash, or written just before a commit."""
        return self.session_key is None and self.problem is None

    def add(self, activity: Activity) -> None:
        self.host_name, self.project, self.first_prompt = activity.host_name, activity.project, activity.first_prompt

    def listed(self, key: str) -> ListedSession:
        return ListedSession(
            session_key=key,
            last_used=int(self.last_used.timestamp()),
            bytes=self.bytes,
            host_name=self.host_name,
            project=self.project,
            first_prompt=self.first_prompt,
        )


class Contents(Struct, kw_only=True, frozen=True, rename="camel"):
    """All that is stored for one conversation, in a form that belongs to no store."""

    session_key: str
    last_used: datetime
    record: Record | None
    originals: list[Original]  # the oldest first
    summaries: dict[str, str]  # by job
    files: dict[str, dict[str, bytes]] = {}  # by folder, then by name: a fork also cites its parent's
    activity: Activity = NO_ACTIVITY


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error"]
    message: str


class Records(RecordStore, Catalog, Protocol): ...


class Store(Protocol):
    """Methods block and raise `TurnfoldError`. Only those of `records` and `files` count as use of a conversation."""

    @property
    def kind(self) -> Literal["folder", "database"]: ...

    @property
    def location(self) -> str:
        """Where it is, for people. It holds no secret."""

    @property
    def records(self) -> Records: ...

    @property
    def files(self) -> FileStore: ...

    def survey(self) -> list[Stored]:
        """Every conversation, the most recently used first."""

    def activities(self) -> list[Activity]:
        """Those of all the conversations that can be read."""

    def disk_use(self) -> tuple[int, int]:
        """The number of conversations, and their bytes."""

    def find(self, key_or_id: str) -> Stored | None: ...

    def collection(self, *, quick: bool = False) -> Collection:
        """Every conversation, for choosing some to delete. If `quick`, only ages and sizes need be known."""

    def claim_sweep(self, seconds: float) -> bool:
        """True for one server in each period of that length."""

    def check_setup(self) -> Iterator[Finding]:
        """Whether a server could work with this store."""

    def check(self, stored: Stored) -> None:
        """Reads all of a conversation, and raises the error that a call would raise on reaching any damage."""

    def read(self, stored: Stored) -> Contents | None:
        """The conversation as it was at one moment, or None if it has no record or archive any more."""

    def write(self, contents: Contents, *, replace: bool) -> bool:
        """Stores a conversation whole or not at all. Unless `replace`, it leaves one that exists and gives False."""

    def close(self) -> None: ...


def store_failure(location: object, cause: str, remedy: str) -> TurnfoldError:
    return TurnfoldError(ErrorCode.STORE_FAILED, f"Cannot use the store in {location}: {cause}. {remedy}")


def read_activity(crc: int | None, body: bytes | None) -> Activity:
    """Damage counts as none, since a conversation loses nothing without its statistics."""
    return msgspec.json.decode(body, type=Activity) if body and is_intact(crc, body) else NO_ACTIVITY
