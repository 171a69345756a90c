"""Lets a command call the service in its own process."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import TypeVar

import anyio

from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.assembly import open_service
from turnfold_server.service import Host, Service

_Result = TypeVar("_Result")


def with_service(
    work: Callable[[Service], Awaitable[_Result]], state_dir: str | None, tokenizer: str = "estimate"
) -> _Result:
    """For example `with_service(lambda service: service.recall(params), args.state_dir)`."""

    async def opened() -> _Result:
        options = InitializationOptions(state_dir=state_dir, tokenizer=tokenizer)
        with closing(open_service(options, Host())) as service:
            return await work(service)

    return anyio.run(opened)
