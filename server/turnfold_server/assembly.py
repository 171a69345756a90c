"""Puts a service together from the built-in stores and tokenizers."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import TypeVar

import anyio

from turnfold_engine.base.models import check_rules
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_protocol.settings import Recovery
from turnfold_server.service import Host, Resources, Service
from turnfold_server.stores.files import Folders
from turnfold_server.stores.layout import resolve_state_dir
from turnfold_server.stores.records import SqliteRecords
from turnfold_server.tokenizers import open_counter

_Result = TypeVar("_Result")


def open_service(options: InitializationOptions, host: Host) -> Service:
    logging.getLogger("pypdf").setLevel(logging.CRITICAL + 1)  # its warnings would quote a damaged file
    check_rules(options.models)
    state_dir = resolve_state_dir(options.state_dir)
    counter = open_counter(options.tokenizer)
    return Service(
        Resources(
            SqliteRecords(state_dir),
            Folders(state_dir),
            counter,
            host,
            models=options.models,
            recovery=options.recovery,
        )
    )


def with_service(
    work: Callable[[Service], Awaitable[_Result]],
    state_dir: str | None,
    tokenizer: str = "estimate",
    recovery: Recovery | None = None,
) -> _Result:
    """For example `with_service(lambda service: service.recall(params), args.state_dir)`."""

    async def opened() -> _Result:
        options = InitializationOptions(state_dir=state_dir, tokenizer=tokenizer, recovery=recovery or Recovery())
        with closing(open_service(options, Host())) as service:
            return await work(service)

    return anyio.run(opened)
