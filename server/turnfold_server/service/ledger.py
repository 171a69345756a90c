"""One call's reading and writing of a conversation's record."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from anyio import to_thread

from turnfold_engine import archive
from turnfold_engine.plans.matching import Match
from turnfold_engine.record import Record
from turnfold_engine.standing import Served
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources
from turnfold_server.service.storage import UNSAVED, Change, Conflict, Saved

T = TypeVar("T")
_MOST_CONFLICTS = 20


class Ledger:
    def __init__(self, resources: Resources, conversation: Conversation, key: str) -> None:
        self._records, self._files, self._conversation, self._key = (
            resources.records,
            resources.files,
            conversation,
            key,
        )
        self._saved = UNSAVED
        self._inherit: str | None = None
        self.transcript_path = resources.files.transcript_path(key)

    def load(self, fork_of: str | None = None) -> Record:
        """Blocks. A key with no record of its own starts from that of `fork_of`."""
        known, in_use = self._conversation.records
        self._saved = self._records.load(self._key, known)
        self._inherit = fork_of if self._saved.version is None else None
        if self._inherit:
            return self._records.load(self._inherit).record
        return in_use if self._saved is known else self._saved.record

    async def commit(self, record: Record | None, made: tuple[Match, Served] | None = None) -> None:
        """None leaves the record alone. `made` is a new plan's view, after the stored plan that it came from.

        Nothing waits after the write, so a call that is cancelled has changed nothing.
        """
        saved = self._saved
        changed = record if record and record.needs_saving(saved.record) else None
        if changed or made or self._inherit:
            version = await to_thread.run_sync(self._write, Change(changed, saved.version, inherit=self._inherit), made)
            saved = Saved(changed, version) if changed else saved
        if record:
            self._conversation.records = (saved, record)

    def _write(self, change: Change, made: tuple[Match, Served] | None) -> str | None:
        if made:
            stored, (history, plan, _) = made
            change = change._replace(originals=archive.newly_removed(history, stored, plan))
            continues = stored.plan.transcript_path == self.transcript_path and self._files.has_transcript(self._key)
            first = min(stored.plan.transcribed, stored.shared) if continues else 0
            if change.originals and first < len(history.messages) and plan.transcript_path == self.transcript_path:
                self._files.append_transcript(self._key, archive.transcript(history, first))
        if change.record or change.originals or change.inherit:
            return self._records.commit(self._key, change)
        return change.expected


async def despite_conflicts(attempt: Callable[[], Awaitable[T]]) -> T:
    """Starts again from the newer record when another server has committed first."""
    for _ in range(_MOST_CONFLICTS):
        try:
            return await attempt()
        except Conflict:
            continue
    raise TurnfoldError(ErrorCode.STORE_FAILED, "Other servers keep changing this conversation. Try again.")
