"""The host's values: as JSON, and as copies that show whether they have changed since."""

import json
from copy import deepcopy
from typing import Any

import msgspec


class _Exact:
    """Stands for a value that `==` would confuse with another: to Python, True is 1 and False is 0."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self.value) and other == self.value


def frozen(value: Any) -> Any:
    """A copy that equals `value` until that changes. It shares the strings, so comparing reads none of the text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {key: frozen(item) for key, item in value.items()}
    if isinstance(value, list):
        return [frozen(item) for item in value]
    if isinstance(value, int | float):
        return _Exact(value) if value in (0, 1) else value
    return deepcopy(value)


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=_plain)
    except UnicodeEncodeError:
        # An unpaired surrogate has no UTF-8. It is sent as an escape, and the server replaces it.
        return json.dumps(msgspec.to_builtins(value, enc_hook=_plain)).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, _Exact):
        return value.value
    if hasattr(value, "model_dump"):  # the providers' SDKs give their replies as pydantic models
        # SDKs build them without validation, so pydantic would warn of any field that a provider has added.
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    raise TypeError(f"A value of type {type(value).__name__} cannot be sent as JSON")
