"""Routes the server's requests and notifications to the host's typed callbacks."""

import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from turnfold.results import Progress
from turnfold_protocol.methods import Method

logger = logging.getLogger("turnfold")

_LEVELS = {1: logging.ERROR, 2: logging.WARNING, 3: logging.INFO}


def answering(method: Method, field: str, callback: Callable[[Any], object]) -> Callable[[Any], object]:
    """The handler of a `host/…` request, whose answer has one field."""

    def handle(params: Any) -> object:
        try:
            return {field: callback(msgspec.convert(params, method.params))}
        except Exception:
            logger.exception("The callback for %s failed", method.name)
            raise

    return handle


def log_message(params: Any) -> None:
    logger.log(_LEVELS.get(params["type"], logging.DEBUG), "%s", params["message"])


class ProgressRouter:
    def __init__(self) -> None:
        self._tokens = itertools.count(1)
        self._listeners: dict[object, Callable[[Progress], object]] = {}

    @contextmanager
    def token_for(self, listener: Callable[[Progress], object] | None) -> Iterator[int | None]:
        if listener is None:
            yield None
            return
        self._listeners[token := next(self._tokens)] = listener
        try:
            yield token
        finally:
            del self._listeners[token]

    def receive(self, params: Any) -> None:
        if listener := self._listeners.get(params["token"]):
            listener(msgspec.convert(params["value"], Progress))
