"""The blocking client."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, Self, Unpack, cast

import msgspec

from turnfold.callbacks import ProgressRouter, answering, log_message
from turnfold.connection import Connection
from turnfold.exchange import Exchange, Exchanges
from turnfold.options import ClientOptions, SessionOptions, check_names
from turnfold.session import Session
from turnfold.supervisor import Supervisor
from turnfold.transports import DEFAULT_COMMAND, InProcessTransport, StdioTransport, Transport
from turnfold_protocol import methods
from turnfold_protocol.host import PriceAttachmentParams, StoreAttachmentParams, SummarizeParams
from turnfold_protocol.lifecycle import Capabilities, InitializationOptions
from turnfold_protocol.session import DeletePrefixParams, DeletePrefixResult, ListParams, ListResult

_MAX_RESTARTS = 4
_FROZEN_SECONDS = 3


class Client:
    """Owns one server, which it starts on first use. Any thread may call.

    Each call of a callback has its own thread. One that raises or gives None has failed, and the server does without.
    """

    def __init__(
        self,
        *,
        summarize: Callable[[SummarizeParams], str | None] | None = None,
        store_attachment: Callable[[StoreAttachmentParams], str | None] | None = None,
        price_attachment: Callable[[PriceAttachmentParams], int | None] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        check_names(options, ClientOptions)
        self.recovery = options.get("recovery")  # an adapter has a default of its own, which this replaces
        self._progress = ProgressRouter()
        handlers: dict[str, Callable[[Any], Any]] = {
            "$/progress": self._progress.receive,
            "window/logMessage": log_message,
        }
        for method, field, callback in (
            (methods.SUMMARIZE, "text", summarize),
            (methods.STORE_ATTACHMENT, "link", store_attachment),
            (methods.PRICE_ATTACHMENT, "tokens", price_attachment),
        ):
            if callback:
                handlers[method.name] = answering(method, field, callback)
        connect = partial(
            Connection,
            transport=_transport(options),
            options=_initialization(options),
            handlers=handlers,
            process_id=options.get("process_id", msgspec.UNSET),
        )
        restarts, frozen_after = (
            options.get("max_restarts", _MAX_RESTARTS),
            options.get("frozen_after", _FROZEN_SECONDS),
        )
        self._supervisor = Supervisor(connect, restarts, options.get("timeout"), frozen_after)
        self._exchanges = Exchanges()

    def session(self, key: str, *, format: str, context_limit: int, **defaults: Unpack[SessionOptions]) -> Session:
        """The conversation that the host calls `key`. What is stored under that key outlives the client."""
        check_names(defaults, SessionOptions)
        settings = {"session_key": key, "format": format, "context_limit": context_limit, **defaults}
        return Session(key, Exchange(self._supervisor, self._progress, self._exchanges, settings))

    def list(self, prefix: str = "", *, after: str = "", limit: int = 1000) -> ListResult:
        """A page of the stored conversations whose keys start with `prefix`. Give its `next` as `after` for more."""
        params = ListParams(prefix=prefix, after=after, limit=limit)
        return cast(ListResult, self._supervisor.request(methods.LIST.name, params, ListResult))

    def delete_prefix(self, prefix: str) -> DeletePrefixResult:
        """Removes all that is stored for every conversation whose key starts with `prefix`."""
        params = DeletePrefixParams(prefix=prefix)
        result = self._supervisor.request(methods.DELETE_PREFIX.name, params, DeletePrefixResult)
        self._exchanges.forget(lambda key: key.startswith(prefix))
        return cast(DeletePrefixResult, result)

    def start(self) -> Capabilities:
        """Starts the server now, if it is not running, so that the first call does not wait for it."""
        return msgspec.convert(self._supervisor.connection().capabilities, Capabilities)

    def close(self) -> None:
        """Shuts the server down, and kills it if it has not exited in five seconds."""
        self._supervisor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _transport(options: ClientOptions) -> Transport:
    ways = [name for name in ("transport", "in_process") if options.get(name)]
    ways += [name for name in ("command", "env") if options.get(name)][:1]
    if len(ways) > 1:
        raise TypeError(f"`{ways[0]}` and `{ways[1]}` each choose how to reach the server. Give only one")
    if options.get("in_process"):
        return InProcessTransport()
    return options.get("transport") or StdioTransport(options.get("command", DEFAULT_COMMAND), env=options.get("env"))


def _initialization(options: ClientOptions) -> dict[str, Any]:
    fields: dict[str, Any] = {name: options.get(name) for name in InitializationOptions.__struct_fields__}
    if fields["state_dir"] is not None:
        fields["state_dir"] = os.fspath(fields["state_dir"])
    given = InitializationOptions(**{name: value for name, value in fields.items() if value is not None})
    return dict(msgspec.to_builtins(given))
