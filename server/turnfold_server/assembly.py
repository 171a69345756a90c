"""Puts a service together from the built-in stores and tokenizers.

The service is imported only where it is opened, so that a command which needs just the store starts quickly.
"""

from __future__ import annotations

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from turnfold_protocol.errors import ErrorCode, TurnfoldError, invalid_params
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_protocol.settings import ModelRule
from turnfold_server.stores.sqlite.layout import namespace_folder, resolve_state_dir
from turnfold_server.stores.sqlite.store import SqliteStore
from turnfold_server.stores.store import DEFAULT_NAMESPACE, POSTGRES_SCHEMES, Store

if TYPE_CHECKING:
    from turnfold_server.service import Host, Resources, Service

_Result = TypeVar("_Result")


SQLITE = "sqlite"
_LONGEST_NAMESPACE = 200
_TIMEOUT_SECONDS = 10


def with_defaults(options: InitializationOptions, store: str | None, namespace: str | None) -> InitializationOptions:
    """An empty value is not replaced but refused later, since it is more likely a mistake than a choice."""
    return replace(
        options,
        store=store if options.store is None else options.store,
        namespace=namespace if options.namespace is None else options.namespace,
    )


def with_environment(options: InitializationOptions) -> InitializationOptions:
    """Fills in the store and the namespace from the environment, where the options name none."""
    store, namespace = (os.environ.get(name) or None for name in ("TURNFOLD_STORE", "TURNFOLD_NAMESPACE"))
    return with_defaults(options, store, namespace)


def open_store(options: InitializationOptions) -> Store:
    """It touches neither disk nor network until it is used."""
    namespace = DEFAULT_NAMESPACE if options.namespace is None else options.namespace
    if not (0 < len(namespace) <= _LONGEST_NAMESPACE and namespace.isprintable()):
        raise invalid_params(
            "initializationOptions.namespace", f"Expected 1 to {_LONGEST_NAMESPACE} printable characters"
        )
    if options.store is None or options.store == SQLITE:
        return SqliteStore(namespace_folder(resolve_state_dir(options.state_dir), namespace))
    if not options.store.startswith(POSTGRES_SCHEMES):
        raise invalid_params("initializationOptions.store", "Expected a postgresql:// URL, or sqlite")
    try:
        from turnfold_server.stores.postgres.store import PostgresStore
    except ImportError:
        raise invalid_params(
            "initializationOptions.store",
            "PostgreSQL needs psycopg: install Turnfold with its extra, turnfold[postgres]",
        ) from None
    return PostgresStore(options.store, namespace, _timeout_seconds())


def _timeout_seconds() -> float:
    given = os.environ.get("TURNFOLD_STORE_TIMEOUT") or str(_TIMEOUT_SECONDS)
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", given) or not float(given):
        raise TurnfoldError(ErrorCode.INVALID_PARAMS, "TURNFOLD_STORE_TIMEOUT must be a number of seconds, such as 10.")
    return float(given)


def open_service(options: InitializationOptions, host: Host) -> Service:
    from turnfold_server.service import Service

    return Service(open_resources(options, host))


def open_resources(options: InitializationOptions, host: Host) -> Resources:
    """The built-in store and tokenizer that the options name. An embedder can replace any part of the result."""
    from turnfold_server.service import Resources
    from turnfold_server.stores.retention import sweeper
    from turnfold_server.tokenizers import open_counter

    check_rules(options.models)
    counter, store = open_counter(options.tokenizer), open_store(options)
    sweep = sweeper(store, options.retention)
    return Resources(
        store.records, store.files, counter, host, models=options.models, recovery=options.recovery, sweep=sweep
    )


def check_rules(overrides: Sequence[ModelRule]) -> None:
    for index, rule in enumerate(overrides):
        try:
            re.compile(rule.pattern, re.IGNORECASE)
        except (re.error, OverflowError, RecursionError) as error:
            path = f"initializationOptions.models[{index}].pattern"
            raise invalid_params(path, f"Expected a regular expression: {error}") from error


def run_service(
    work: Callable[[Service], Awaitable[_Result]], options: InitializationOptions, host_name: str | None = None
) -> _Result:
    import anyio

    from turnfold_server.service import Host

    async def opened() -> _Result:
        with closing(open_service(options, Host(name=host_name))) as service:
            return await work(service)

    return anyio.run(opened)
