"""Deletes conversations from the store and from memory."""

from contextlib import nullcontext

from anyio import to_thread

from turnfold_protocol.base import Notice
from turnfold_protocol.errors import TurnfoldError
from turnfold_server.service.conversations import Conversations
from turnfold_server.service.resources import Resources
from turnfold_server.service.storage import Catalog, SharedFiles
from turnfold_server.service.upkeep import Ledger

_KEPT_FOR_FORK = Notice(
    code="kept-for-fork",
    message="A fork cites this conversation's transcript and attachments, so they stay until its last fork is deleted.",
)


async def delete(
    resources: Resources, conversations: Conversations, ledger: Ledger, prefix: str, first: str | None = None
) -> tuple[list[str], list[Notice]]:
    """Deletes the key `first`, and every key with the prefix. Gives those that had anything, and the warnings.

    One that cannot be deleted does not save the rest: the first error is raised at the end.
    """
    records, files = resources.records, resources.files
    deleted, failures = [], []

    async def remove(key: str) -> None:
        with conversations.using(key) as conversation:
            async with conversation.lock:
                await to_thread.run_sync(ledger.discard, key)
                if await to_thread.run_sync(_remove_stored, resources, key) or conversation.cache.views:
                    deleted.append(key)
                conversation.reset()

    if first is not None:  # Nothing is awaited before its lock, so it keeps its place among that key's calls.
        try:
            await remove(first)
        except TurnfoldError as error:
            failures.append(error)
    stored = await to_thread.run_sync(records.keys, prefix) if isinstance(records, Catalog) else []
    for key in sorted({*stored, *conversations.keys(prefix)}):
        try:
            await remove(key)
        except TurnfoldError as error:
            failures.append(error)
            if isinstance(records, Catalog):  # If the whole store has failed, this raises too.
                await to_thread.run_sync(records.keys, key)
    if failures:
        raise failures[0]
    asked = deleted if first is None else [first, *deleted]
    is_left = files.keeps_for_fork if isinstance(files, SharedFiles) else files.has_transcript
    has_files_left = await to_thread.run_sync(lambda: any(map(is_left, asked)))
    return deleted, [_KEPT_FOR_FORK] if has_files_left else []


def _remove_stored(resources: Resources, key: str) -> bool:
    """The record goes first, so that a failure never leaves a plan whose files are gone."""
    files = resources.files
    with files.locked(key, create=False) if isinstance(files, SharedFiles) else nullcontext(True) as has_files:
        return resources.records.delete(key) | (has_files and files.delete(key))
