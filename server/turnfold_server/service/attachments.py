"""Gets attachments priced and stored, by the host where it offers to."""

import base64
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import anyio
from anyio import to_thread
from msgspec.structs import asdict

from turnfold_engine.history.counting.media import content
from turnfold_engine.history.message import Attachment
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.errors import TurnfoldError
from turnfold_protocol.host import AttachmentInfo, PriceAttachmentParams, StoreAttachmentParams
from turnfold_server.service.host import Host
from turnfold_server.service.storage import FileStore

T = TypeVar("T")
_AT_ONCE = 4


async def host_prices(host: Host, params: ProcessParams, wanted: Sequence[Attachment]) -> dict[str, int | None]:
    async def price(attachment: Attachment) -> int | None:
        assert host.price_attachment is not None
        request = PriceAttachmentParams(session_key=params.session_key, model=params.model, **asdict(attachment.info))
        answer = await host.price_attachment(request)
        return answer.tokens if answer else None

    answers = await _ask_each(host, wanted, price)
    return {attachment.info.id: answers.get(attachment.info.id) for attachment in wanted}


class Links:
    """Where one call has stored its attachments."""

    def __init__(self, host: Host, files: FileStore, key: str) -> None:
        self._host, self._files, self._key = host, files, key
        self._stored: dict[str, str | None] = {}  # by id; None where the write failed
        self._has_given_up = False

    def link(self, info: AttachmentInfo) -> str | None:
        """Until a file has been stored, the server's own path stands in for its link."""
        if info.id in self._stored or self._has_given_up:
            return self._stored.get(info.id)
        return self._files.attachment_path(self._key, info)

    async def confirm(self, linked: Sequence[Attachment]) -> bool:
        """Stores those that are new, and says whether the links given for them have turned out to be the real ones."""
        new = [each for each in linked if each.info.id not in self._stored]
        assumed = {each.info.id: self.link(each.info) for each in new}
        if self._host.store_attachment is None:
            answers = {each.info.id: await to_thread.run_sync(self._store_here, each) for each in new}
        else:
            answers = await _ask_each(self._host, new, self._store_with_host)
        self._has_given_up |= len(answers) < len(new)
        self._stored |= dict.fromkeys(assumed) | answers
        return answers == assumed

    def forget_own(self) -> None:
        """For a call that starts again: whoever changed the record may have deleted the server's files too."""
        if self._host.store_attachment is None:
            self._stored.clear()

    @property
    def warnings(self) -> list[Notice]:
        failed = sum(link is None for link in self._stored.values())
        message = f"{failed} attachment(s) could not be stored, and were not replaced by links."
        return [Notice(code="attachment-not-stored", message=message)] if failed else []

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
        return self._files.attachment_path(self._key, attachment.info)


async def _ask_each(
    host: Host, wanted: Sequence[Attachment], ask: Callable[[Attachment], Awaitable[T | None]]
) -> dict[str, T | None]:
    """The answers that came, by id. One time-out ends the round, so a silent host costs one wait."""
    answers: dict[str, T | None] = {}
    waiting = iter(wanted)

    async def work() -> None:
        for attachment in waiting:
            with anyio.move_on_after(host.timeout_seconds) as wait:
                try:
                    answers[attachment.info.id] = await ask(attachment)
                except Exception:  # the host's own code: the attachment is left as it is
                    answers[attachment.info.id] = None
            if wait.cancelled_caught:
                tasks.cancel_scope.cancel()
                return

    with anyio.move_on_after(host.round_seconds):
        async with anyio.create_task_group() as tasks:
            for _ in wanted[:_AT_ONCE]:
                tasks.start_soon(work)
    return answers
