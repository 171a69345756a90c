"""One call's reading and writing of a conversation's record."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import cast

from anyio import to_thread

from turnfold_engine.base.hashing import digest
from turnfold_engine.base.record import Record
from turnfold_engine.serving import Attachment, TranscriptUpdate, Update, content
from turnfold_protocol.errors import TurnfoldError
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources
from turnfold_server.service.storage import UNSAVED, Change, Saved, SharedFiles, SummaryClaims, TranscriptEntries
from turnfold_server.service.transcript import addition


class RecordTransaction:
    """Every method but `commit` blocks, and so belongs in a worker thread."""

    def __init__(self, resources: Resources, conversation: Conversation, key: str, fork_of: str | None) -> None:
        self._records, self._files = resources.records, resources.files
        self._conversation, self._key = conversation, key
        self._fork_of = None if fork_of == key else fork_of
        self._saved = self._parent = UNSAVED

    @property
    def _parent_key(self) -> str | None:
        """A fork reads from its parent only until it has a record of its own."""
        return self._fork_of if self._saved.version is None else None

    def load(self) -> Record:
        known, in_use = self._conversation.records
        self._saved = self._records.load(self._key, known)
        self._parent = self._records.load(self._parent_key) if self._parent_key else UNSAVED
        if self._parent.version:
            return self._parent.record
        return in_use if self._saved is known else self._saved.record

    def summary(self, job: str) -> str | None:
        """A summary that this conversation, or the one that it is being forked from, has paid for."""
        found = (self._records.summary(key, job) for key in (self._key, self._parent_key) if key)
        return next(filter(None, found), None)

    def save_summary(self, job: str, text: str) -> None:
        self._records.save_summary(self._key, job, text)

    def claim_summary(self, job: str, seconds: float) -> bool:
        """False while another server is getting this summary, if the store can tell."""
        return not isinstance(self._records, SummaryClaims) or self._records.claim_summary(self._key, job, seconds)

    def release_summary(self, job: str) -> None:
        if isinstance(self._records, SummaryClaims):
            with suppress(TurnfoldError):  # The claim will lapse.
                self._records.release_summary(self._key, job)

    async def commit(self, update: Update | None, attachments: Sequence[Attachment]) -> None:
        """Raises `Conflict` if another server has changed the record since `load`."""
        if update is None:
            return
        record, saved, parent = update.record, self._saved, self._parent.version
        # A fork saves even an empty record, or it would take over plans that its parent makes later.
        changed = record if record and (self._parent_key or record.needs_saving(saved.record)) else None
        if changed or parent or update.originals or update.transcript:
            change = Change(changed, saved.version, update.originals, parent and self._parent_key, parent)
            version = await to_thread.run_sync(self._write_locked, change, update, attachments)
            saved = Saved(changed, version) if changed else saved
        if record:
            self._conversation.records = (saved, record)

    def _write_locked(self, change: Change, update: Update, attachments: Sequence[Attachment]) -> str | None:
        """Another server may have deleted the conversation since this call wrote its attachments."""
        key, files = self._key, self._files
        if not ((update.transcript or attachments) and isinstance(files, SharedFiles)):
            return self._write(change, update)
        with files.locked(key, create=True):
            for each in attachments:
                files.write_attachment(key, each.info, content(each.media) or b"")
            return self._write(change, update)

    def _write(self, change: Change, update: Update) -> str | None:
        """The transcript is written first, since the plan cites it."""
        key, version = self._key, change.expected
        index = self._extend_transcript(update.transcript) if update.transcript else None
        if change.record or change.originals or change.inherit:
            version = self._records.commit(key, change)
        if index is not None:
            with suppress(TurnfoldError):  # The plan is stored. At worst, some messages are written again later.
                self._records.save_summary(key, self._index_name, index.hex())
        return version

    def _extend_transcript(self, transcript: TranscriptUpdate) -> bytes | None:
        """Gives the transcript's new index, or None if there was nothing to add."""
        key, files = self._key, self._files
        stored = self._records.summary(key, self._index_name) if files.has_transcript(key) else ""
        entries, index = addition(transcript, None if stored is None else bytes.fromhex(stored))
        if (first := next(entries, None)) is None:
            return None
        # The class is asked, since a wrapper that forwards what it lacks must not have its own method passed by.
        if issubclass(type(files), TranscriptEntries):
            cast(TranscriptEntries, files).append_entries(key, chain([first], entries))
        else:
            files.append_transcript(key, "".join([first, *entries]))
        return index

    @property
    def _index_name(self) -> str:
        """The transcript's index is kept among the summaries, where every store can hold a text that may be lost."""
        return f"transcript {digest(self._files.transcript_path(self._key).encode(errors='replace')).hex()}"
