"""Gets attachments priced and stored, by the host where it offers to."""

import base64
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import anyio
from anyio import to_thread
from msgspec.structs import asdict

from turnfold_engine.counting.media import content
from turnfold_engine.reading.message import Attachment
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.errors import TurnfoldError
from turnfold_protocol.host import PriceAttachmentParams, StoreAttachmentParams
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

    return await _ask_each(host, wanted, price)


async def store_all(host: Host, files: FileStore, key: str, wanted: Sequence[Attachment]) -> dict[str, str | None]:
    """Links by id, with None where the write failed."""

    async def store_with_host(attachment: Attachment) -> str | None:
        assert host.store_attachment is not None
        data = base64.b64encode(content(attachment.media) or b"").decode()
        answer = await host.store_attachment(
            StoreAttachmentParams(session_key=key, data=data, **asdict(attachment.info))
        )
        return answer.link if answer and answer.link and answer.link.strip() else None

    def store_here(attachment: Attachment) -> str | None:
        try:
            files.write_attachment(key, attachment.info, content(attachment.media) or b"")
        except TurnfoldError:
            return None
        return files.attachment_path(key, attachment.info)

    if host.store_attachment:
        return await _ask_each(host, wanted, store_with_host)
    return {attachment.info.id: await to_thread.run_sync(store_here, attachment) for attachment in wanted}


async def _ask_each(
    host: Host, wanted: Sequence[Attachment], ask: Callable[[Attachment], Awaitable[T | None]]
) -> dict[str, T | None]:
    """One time-out ends the round, so a silent host costs one wait."""
    answers: dict[str, T | None] = dict.fromkeys(attachment.info.id for attachment in wanted)
    waiting = iter(wanted)

    async def work() -> None:
        for attachment in waiting:
            try:
                with anyio.fail_after(host.timeout_seconds):
                    answers[attachment.info.id] = await ask(attachment)
            except TimeoutError:
                tasks.cancel_scope.cancel()
                return
            except Exception:  # the host's own code: the attachment is left as it is
                continue

    async with anyio.create_task_group() as tasks:
        for _ in range(_AT_ONCE):
            tasks.start_soon(work)
    return answers
