"""Deletes conversations by age and size as a server runs."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TypeVar

from turnfold_protocol.errors import invalid_params
from turnfold_protocol.lifecycle import Retention
from turnfold_server.stores import amounts
from turnfold_server.stores.collection import IN_USE
from turnfold_server.stores.store import Store

T = TypeVar("T")

REST_SECONDS = 600  # between sweeps, however many servers share the store


def sweeper(store: Store, retention: Retention) -> Callable[[], None] | None:
    """None if nothing is to be deleted."""
    max_age = _parsed(amounts.age, retention.max_age, "maxAge")
    max_bytes = _parsed(amounts.size, retention.max_size, "maxSize")
    if max_age is not None and max_age < IN_USE:
        raise invalid_params(_path("maxAge"), "Expected at least 1h, or conversations would be deleted while in use")
    if max_bytes and not (retention.max_size or "").strip()[-1].isalpha():  # `500` for `500MB` would delete everything.
        raise invalid_params(_path("maxSize"), "Expected a size with its unit, such as 500MB or 2GB")
    return None if max_age is None and max_bytes is None else partial(_sweep, store, max_age, max_bytes)


def _sweep(store: Store, max_age: timedelta | None, max_bytes: int | None) -> None:
    if store.claim_sweep(REST_SECONDS):
        collection = store.collection(quick=True)
        collection.choose_within(max_age, max_bytes)
        if failures := collection.delete_chosen():
            raise failures[0]


def _parsed(parse: Callable[[str], T], text: str | None, field: str) -> T | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise invalid_params(_path(field), f"E{str(error)[1:]}") from None


def _path(field: str) -> str:
    return f"initializationOptions.retention.{field}"
