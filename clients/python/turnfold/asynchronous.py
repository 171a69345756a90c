"""The client for asyncio and trio: each blocking call in a worker thread, and each callback on the event loop."""

import math
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

import anyio
from anyio import from_thread, to_thread
from anyio.lowlevel import EventLoopToken, current_token

from turnfold.cancellation import Cancellation
from turnfold.client import Client
from turnfold.options import ClientOptions, SessionOptions
from turnfold.session import Session
from turnfold_protocol.host import PriceAttachmentParams, StoreAttachmentParams, SummarizeParams
from turnfold_protocol.lifecycle import Capabilities
from turnfold_protocol.session import DeletePrefixResult, ListResult

Arguments = ParamSpec("Arguments")
Params = TypeVar("Params")
Result = TypeVar("Result")


class Bridge:
    """Passes calls between the client's threads and the event loop that made the latest call."""

    _loop: EventLoopToken

    async def run(self, call: Callable[[], Result]) -> Result:
        self._loop = current_token()
        # These threads only wait. Under anyio's shared limit, enough of them would starve a callback of its thread.
        unlimited = anyio.CapacityLimiter(math.inf)
        with Cancellation() as cancellation:
            try:
                return await to_thread.run_sync(call, abandon_on_cancel=True, limiter=unlimited)
            finally:
                cancellation.cancel()

    def on_loop(self, listener: Callable[[Params], object]) -> Callable[[Params], object]:
        return lambda value: from_thread.run_sync(listener, value, token=self._loop)

    def awaiting(
        self, callback: Callable[[Params], Awaitable[Result | None]] | None
    ) -> Callable[[Params], Result | None] | None:
        return partial(self._await, callback) if callback else None

    def _await(self, callback: Callable[[Params], Awaitable[Result | None]], params: Params) -> Result | None:
        async def until_cancelled() -> Result | None:
            with scope:
                return await callback(params)
            return None

        loop = self._loop
        scope = from_thread.run_sync(anyio.CancelScope, token=loop)
        Cancellation.current().on_cancel(lambda: from_thread.run_sync(scope.cancel, token=loop))
        return from_thread.run(until_cancelled, token=loop)


def _awaitable(
    method: Callable[Concatenate[Session, Arguments], Result],
) -> Callable[Concatenate["AsyncSession", Arguments], Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def call(self: "AsyncSession", /, *args: Any, **options: Any) -> Result:
        if listener := options.get("on_progress"):
            options["on_progress"] = self._bridge.on_loop(listener)
        return await self._bridge.run(partial(method, self._session, *args, **options))

    return call


class AsyncSession:
    """`Session`, with every method a coroutine. Cancelling the task cancels the request."""

    def __init__(self, session: Session, bridge: Bridge) -> None:
        self.key = session.key
        self._session, self._bridge = session, bridge

    process = _awaitable(Session.process)
    last_view = _awaitable(Session.last_view)
    plan = _awaitable(Session.plan)
    replay = _awaitable(Session.replay)
    handover = _awaitable(Session.handover)
    configure = _awaitable(Session.configure)
    recall = _awaitable(Session.recall)
    search = _awaitable(Session.search)
    status = _awaitable(Session.status)
    explain = _awaitable(Session.explain)
    delete = _awaitable(Session.delete)
    process_turn = _awaitable(Session.process_turn)
    apply_compression = _awaitable(Session.apply_compression)
    rejection_feedback = _awaitable(Session.rejection_feedback)
    decompress = _awaitable(Session.decompress)
    tools = _awaitable(Session.tools)
    call_tool = _awaitable(Session.call_tool)


class AsyncClient:
    """`Client`, with coroutines for callbacks. One is cancelled when the server no longer wants its answer."""

    def __init__(
        self,
        *,
        summarize: Callable[[SummarizeParams], Awaitable[str | None]] | None = None,
        store_attachment: Callable[[StoreAttachmentParams], Awaitable[str | None]] | None = None,
        price_attachment: Callable[[PriceAttachmentParams], Awaitable[int | None]] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        self._bridge = bridge = Bridge()
        self._client = Client(
            summarize=bridge.awaiting(summarize),
            store_attachment=bridge.awaiting(store_attachment),
            price_attachment=bridge.awaiting(price_attachment),
            **options,
        )

    def session(self, key: str, *, format: str, context_limit: int, **defaults: Unpack[SessionOptions]) -> AsyncSession:
        session = self._client.session(key, format=format, context_limit=context_limit, **defaults)
        return AsyncSession(session, self._bridge)

    async def list(self, prefix: str = "", *, after: str = "", limit: int = 1000) -> ListResult:
        return await self._bridge.run(partial(self._client.list, prefix, after=after, limit=limit))

    async def delete_prefix(self, prefix: str) -> DeletePrefixResult:
        return await self._bridge.run(partial(self._client.delete_prefix, prefix))

    async def start(self) -> Capabilities:
        return await self._bridge.run(self._client.start)

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._bridge.run(self._client.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def blocking_side(client: AsyncClient) -> tuple[Client, Bridge]:
    """The client that does an async client's work, and the bridge on which its callbacks find the event loop."""
    return client._client, client._bridge
