"""Gets attachments priced and stored, by the host where it offers to."""

import base64
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import anyio
from anyio import to_thread
from msgspec.structs import asdict

from turnfold_engine.serving import Attachment, NeedLinks, NeedPrices, content
from turnfold_protocol.errors import TurnfoldError
from turnfold_protocol.host import AttachmentInfo, PriceAttachmentParams, StoreAttachmentParams
from turnfold_protocol.settings import Recovery
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.host import Host
from turnfold_server.service.resources import Resources

T = TypeVar("T")
_AT_ONCE = 4


class Attachments:
    """Answers one call's needs. Every result is by attachment id."""

    def __init__(self, resources: Resources, conversation: Conversation, key: str, recovery: Recovery | None) -> None:
        self._host, self._files, self._conversation, self._key = resources.host, resources.files, conversation, key
        self._host_links: dict[str, str | None] = {}
        self._host_is_silent = False
        self.written: list[Attachment] = []  # to the server's own files
        self._can_link = (recovery or resources.recovery).files or resources.host.store_attachment is not None

    def known_prices(self, need: NeedPrices) -> dict[str, int | None]:
        reader, prices = self._conversation.prices
        return prices if reader == need.reader else {}

    async def price(self, need: NeedPrices) -> dict[str, int | None]:
        """Asks the host once for each attachment."""

        async def ask(attachment: Attachment) -> int | None:
            assert self._host.price_attachment is not None
            request = PriceAttachmentParams(session_key=self._key, model=need.model, **asdict(attachment.info))
            answer = await self._host.price_attachment(request)
            return answer.tokens if answer else None

        prices = self.known_prices(need)
        if wanted := {each.info.id: each for each in need.attachments if each.info.id not in prices}:
            prices = prices | dict.fromkeys(wanted) | await _ask_each(self._host, list(wanted.values()), ask)
            self._conversation.prices = (need.reader, prices)
        return prices

    def path(self, info: AttachmentInfo) -> str | None:
        """Where the server would keep a file. It is None if the agent could not open any link to it."""
        return self._files.attachment_path(self._key, info) if self._can_link else None

    def paths(self, need: NeedLinks) -> dict[str, str | None]:
        return {each.info.id: self.path(each.info) for each in need.attachments}

    async def store(self, need: NeedLinks) -> dict[str, str | None]:
        """A call that starts again reuses the host's links. Its own files may have been deleted since."""
        if self._host.store_attachment is None:
            return {each.info.id: await to_thread.run_sync(self._store_here, each) for each in need.attachments}
        wanted = [each for each in need.attachments if each.info.id not in self._host_links]
        if wanted and not self._host_is_silent:
            links = await _ask_each(self._host, wanted, self._store_with_host)
            self._host_links, self._host_is_silent = self._host_links | links, len(links) < len(wanted)
        return self._host_links

    async def _store_with_host(self, attachment: Attachment) -> str | None:
        assert self._host.store_attachment is not None
        data = base64.b64encode(content(attachment.media) or b"").decode()
        request = StoreAttachmentParams(session_key=self._key, data=data, **asdict(attachment.info))
        answer = await self._host.store_attachment(request)
        return ((answer and answer.link) or "").strip() or None

    def _store_here(self, attachment: Attachment) -> str | None:
        try:
            self._files.write_attachment(self._key, attachment.info, content(attachment.media) or b"")
        except TurnfoldError:
            return None
        self.written.append(attachment)
        return self._files.attachment_path(self._key, attachment.info)


async def _ask_each(
    host: Host, wanted: Sequence[Attachment], ask: Callable[[Attachment], Awaitable[T | None]]
) -> dict[str, T | None]:
    """Returns the answers that came. One time-out ends the round, so a silent host costs one wait."""
    answers: dict[str, T | None] = {}
    waiting = iter(wanted)

    async def work() -> None:
        for attachment in waiting:
            with anyio.move_on_after(host.timeout_seconds) as wait:
                try:
                    answers[attachment.info.id] = await ask(attachment)
                except Exception:  # The host's own code failed, so the attachment is left as it is.
                    answers[attachment.info.id] = None
            if wait.cancelled_caught:
                tasks.cancel_scope.cancel()
                return

    with anyio.move_on_after(host.round_seconds):
        async with anyio.create_task_group() as tasks:
            for _ in wanted[:_AT_ONCE]:
                tasks.start_soon(work)
    return answers
