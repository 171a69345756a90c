"""Removes a conversation from the stores and from memory."""

from anyio import to_thread

from turnfold_protocol.base import Notice
from turnfold_protocol.session import DeleteResult
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources

_KEPT_FOR_FORK = Notice(
    code="kept-for-fork",
    message="A fork cites this conversation's transcript and attachments, so they stay until its last fork is deleted.",
)


async def delete(resources: Resources, conversation: Conversation, key: str) -> DeleteResult:
    def remove() -> tuple[bool, bool]:
        # The record goes first, so that a failure never leaves a plan whose files are gone.
        return resources.records.delete(key) | resources.files.delete(key), resources.files.has_transcript(key)

    was_stored, is_lent = await to_thread.run_sync(remove)
    was_held = bool(conversation.revisions)
    conversation.forget()
    conversation.bypass_summaries, conversation.summary_failures, conversation.cool_until = False, 0, 0
    return DeleteResult(deleted=was_stored or was_held, warnings=[_KEPT_FOR_FORK] if is_lent else [])
