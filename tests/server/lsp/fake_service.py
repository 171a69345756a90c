"""The binding around a service that does what a request's `sessionKey` says."""

import asyncio
import logging
import sys
import time
from typing import Any

import anyio
import msgspec

from turnfold_protocol.archive import RecallParams, RecallResult
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import ConfigureParams, ReplayParams, ReplayResult
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.host import PriceAttachmentParams, StoreAttachmentParams, SummarizeParams
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.service.host import Host

COMMAND = (sys.executable, __file__)
OFFERS = {"summarize": True, "storeAttachment": True, "priceAttachment": True}


def act(action: str, text: str = "") -> dict[str, Any]:
    """The params of an `archive/recall` that runs the method of `FakeService` with that name."""
    return {"sessionKey": action, "handle": text}


class Panic(BaseException):
    pass


class FakeService:
    def __init__(self, options: InitializationOptions, host: Host) -> None:
        if options.tokenizer == "missing":
            raise TurnfoldError(ErrorCode.INVALID_PARAMS, "No such tokenizer")
        if options.tokenizer == "panicking":
            raise Panic
        self.host = host
        self.formats = ["turns"]
        self.tokenizer = options.tokenizer
        self.handlers = {"archive/recall": self.recall, "compact/replay": self.replay, "compact/configure": self.config}
        self.started: list[str] = []
        self.released = asyncio.Event()

    def close(self) -> None:
        print("service closed", file=sys.stderr)

    async def replay(self, params: ReplayParams) -> ReplayResult:
        return ReplayResult(outcome="replayed", messages=params.messages, warnings=[Notice(code="own", message="")])

    async def config(self, params: ConfigureParams) -> None:
        await self.recall(RecallParams(session_key=params.session_key, handle="configured"))

    async def recall(self, params: RecallParams) -> RecallResult:
        return RecallResult(text=await getattr(self, params.session_key)(params.handle), warnings=[])

    async def echo(self, text: str) -> str:
        return text

    async def note(self, text: str) -> str:
        self.started.append(text)
        await anyio.sleep(0)
        return text

    async def notes(self, _: str) -> str:
        started, self.started = self.started, []
        return " ".join(started)

    async def nap(self, text: str) -> str:
        await anyio.sleep(0.1)
        return text

    async def wait(self, _: str) -> None:
        await anyio.sleep_forever()

    async def block(self, _: str) -> None:
        await self.progress("1")
        time.sleep(600)

    async def commit(self, text: str) -> str:
        with anyio.CancelScope(shield=True):
            await self.released.wait()
        return text

    async def release(self, text: str) -> str:
        self.released.set()
        return text

    async def refuse(self, text: str) -> None:
        raise TurnfoldError(ErrorCode.UNKNOWN_HANDLE, text)

    async def refuse_in_group(self, text: str) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self.refuse, text)

    async def crash(self, text: str) -> None:
        raise KeyError(text)

    async def crash_aside(self, text: str) -> str:
        asyncio.get_running_loop().call_soon(int, text)
        return ""

    async def panic(self, text: str) -> None:
        raise Panic(text)

    async def unencodable(self, text: str) -> str:
        return text + "\ud83d"

    async def chatter(self, text: str) -> str:
        print(text, flush=True)
        return text

    async def progress(self, total: str) -> str:
        assert self.host.progress
        for done in range(int(total) + 1):
            self.host.progress("token", done, int(total))
        return total

    async def describe_host(self, _: str) -> str:
        return " ".join(name for name, value in vars(self.host).items() if value) + f" {self.host.timeout_seconds}"

    async def summarize(self, text: str) -> str:
        params = SummarizeParams(session_key="s", key="k", prompt=text, sections=[], max_chars=9)
        return await _outcome(self.host.summarize, params)

    async def summarize_twice(self, text: str) -> str:
        return f"{await self.summarize(text)}, {await self.summarize(text)}"

    async def summarize_briefly(self, text: str) -> str:
        with anyio.move_on_after(0.05):
            return await self.summarize(text)
        return "timed out"

    async def store(self, text: str) -> str:
        params = StoreAttachmentParams(session_key="s", id="a", media_type="image/png", bytes=1, data=text)
        return await _outcome(self.host.store_attachment, params)

    async def price(self, _: str) -> str:
        params = PriceAttachmentParams(session_key="s", id="a", media_type="image/png", bytes=1)
        return await _outcome(self.host.price_attachment, params)


async def _outcome(callback: Any, params: Any) -> str:
    try:
        return msgspec.json.encode(await callback(params)).decode()
    except Exception:
        return "raised"


if __name__ == "__main__":
    from turnfold_server.lsp import serve

    logging.basicConfig(level=logging.DEBUG, format="%(message)s")  # whatever anyone logs, the tests see
    sys.exit(serve(FakeService))
