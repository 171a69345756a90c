"""One call's reading and writing of a conversation's record."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from anyio import to_thread

from turnfold_engine.base.record import Record
from turnfold_engine.history.history import History
from turnfold_engine.plans import archive
from turnfold_engine.plans.matching import Match, match
from turnfold_engine.pruning.ladder.replay_or_plan import Served
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources
from turnfold_server.service.storage import UNSAVED, Change, Conflict, Saved

T = TypeVar("T")
_MOST_CONFLICTS = 20


class RecordTransaction:
    def __init__(self, resources: Resources, conversation: Conversation, key: str) -> None:
        self._records, self._files = resources.records, resources.files
        self._conversation, self._key = conversation, key
        self._saved = UNSAVED
        self._fork_of: str | None = None  # only until this key has a record
        self._parent = UNSAVED
        self.transcript_path = resources.files.transcript_path(key)

    def load(self, fork_of: str | None = None) -> Record:
        """Blocks. A key with no record of its own starts from that of `fork_of`."""
        known, in_use = self._conversation.records
        self._saved = self._records.load(self._key, known)
        self._fork_of = fork_of if self._saved.version is None and fork_of != self._key else None
        self._parent = self._records.load(self._fork_of) if self._fork_of else UNSAVED
        if self._parent.version:
            return self._parent.record
        return in_use if self._saved is known else self._saved.record

    def summary(self, job: str) -> str | None:
        """Blocks. One that this conversation, or the one that it is being forked from, has paid for."""
        found = (self._records.summary(key, job) for key in (self._key, self._fork_of) if key)
        return next(filter(None, found), None)

    def save_summary(self, job: str, text: str) -> None:
        """Blocks."""
        self._records.save_summary(self._key, job, text)

    async def commit(self, record: Record | None, made: tuple[Match, Served] | None = None) -> None:
        """None leaves the record alone. `made` is a new plan's view, after the stored plan that it came from.

        Nothing waits after the write, so a call that is cancelled has changed nothing.
        """
        saved, parent = self._saved, self._parent.version
        # A fork saves even an empty record, or it would take over plans that its parent makes later.
        changed = record if record and (self._fork_of or record.needs_saving(saved.record)) else None
        if changed or made or parent:
            change = Change(changed, saved.version, inherit=parent and self._fork_of, inherit_version=parent)
            version = await to_thread.run_sync(self._write, change, made)
            saved = Saved(changed, version) if changed else saved
        if record:
            self._conversation.records = (saved, record)

    def _write(self, change: Change, made: tuple[Match, Served] | None) -> str | None:
        if made:
            stored, (history, plan, _) = made
            change = change._replace(originals=archive.new_originals(history, stored, plan))
            first = self._transcribed(history, stored)
            if plan.transcript_path == self.transcript_path and first < plan.transcribed:
                self._files.append_transcript(self._key, archive.transcript(history, first))
        if change.record or change.originals or change.inherit:
            return self._records.commit(self._key, change)
        return change.expected

    def _transcribed(self, history: History, stored: Match) -> int:
        """How many of the history's leading messages the transcript is known to have."""
        if not self._files.has_transcript(self._key):
            return 0
        side = self._conversation.last_ephemeral
        known = [stored, match(side.plan, history)] if side else [stored]
        own = (found for found in known if found.plan.transcript_path == self.transcript_path)
        return max((min(found.plan.transcribed, found.shared) for found in own), default=0)


async def despite_conflicts(attempt: Callable[[], Awaitable[T]]) -> T:
    """Starts again from the newer record when another server has committed first."""
    for _ in range(_MOST_CONFLICTS):
        try:
            return await attempt()
        except Conflict:
            continue
    raise TurnfoldError(ErrorCode.STORE_FAILED, "Other servers keep changing this conversation. Try again.")
