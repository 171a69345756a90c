"""The one loop that drives an engine operation: load the record, answer each need, commit."""

from __future__ import annotations

from typing import TypeVar

from anyio import from_thread, get_cancelled_exc_class, to_thread

from turnfold_engine import serving
from turnfold_engine.serving import Bypass, Done, Method, NeedLinks, NeedPrices, NeedSummaries, Operation, Paths
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.kernel import ToolRunParams
from turnfold_server.service.attachments import Attachments
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources
from turnfold_server.service.storage import Conflict
from turnfold_server.service.summaries import Summaries
from turnfold_server.service.transaction import RecordTransaction

P = TypeVar("P", bound=ProcessParams | ToolRunParams)
R = TypeVar("R")
_MOST_CONFLICTS = 20


async def drive(
    resources: Resources, conversation: Conversation, method: Method[P, R], params: P, configured: int
) -> R:
    """`configured` is how many times the conversation had been configured when the call arrived.

    The engine and stores run in a worker thread. Nothing waits after the commit, so a cancelled call changes nothing
    that is stored. It stops at the next message or stage, and leaves what it had read in the cache for a retry.
    """
    key, files = params.session_key, resources.files
    transaction = RecordTransaction(resources, conversation, key, getattr(params, "fork_of", None))
    attachments, summaries = (
        Attachments(resources, conversation, key, getattr(params, "recovery", None)),
        Summaries(resources.host, conversation, transaction),
    )
    paths = Paths(files.transcript_path(key), attachments.path)
    now = int(resources.clock())
    operation = Operation(method, params, resources.setup, paths, conversation.cache, now, from_thread.check_cancelled)
    is_preview = method is serving.preview  # A preview is answered from what is known, and calls nobody.

    def bypass() -> Bypass:
        return Bypass(conversation.bypass_summaries, conversation.configured != configured)

    def advance(is_starting: bool) -> NeedPrices | NeedLinks | NeedSummaries | Done[R]:
        if is_starting:
            operation.start(transaction.load(), bypass())
        return operation.next_event()

    conflicts, is_starting = 0, True
    try:
        while conflicts < _MOST_CONFLICTS:
            event, is_starting = await to_thread.run_sync(advance, is_starting), False
            if not is_preview and operation.is_outdated_by(bypass()):
                is_starting = True
            elif isinstance(event, NeedPrices):
                prices = attachments.known_prices(event) if is_preview else await attachments.price(event)
                operation.receive_prices(prices)
            elif isinstance(event, NeedLinks):
                operation.receive_links(attachments.paths(event) if is_preview else await attachments.store(event))
            elif isinstance(event, NeedSummaries):
                operation.receive_summaries(*await (summaries.stored(event) if is_preview else summaries.write(event)))
            else:
                try:
                    await transaction.commit(event.update, attachments.written)
                except Conflict:
                    conflicts, is_starting = conflicts + 1, True
                    continue
                if event.view:
                    conversation.cache = conversation.cache.with_view(event.view)
                return event.result
    except get_cancelled_exc_class():
        conversation.cache = conversation.cache._replace(unserved=operation.unserved)
        raise
    raise TurnfoldError(ErrorCode.STORE_FAILED, "Other servers keep changing this conversation. Try again.")
