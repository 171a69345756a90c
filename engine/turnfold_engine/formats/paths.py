"""Walking and changing decoded JSON by path."""

from typing import Any

from turnfold_engine.base.parts import Json, Path


def at(node: Any, path: Path) -> Any:
    """The value at a path that `read` gave."""
    for step in path:
        node = node[step]
    return node


def replace_at(node: Json, path: Path, value: Any) -> None:
    at(node, path[:-1])[path[-1]] = value


def delete_at(node: Json, path: Path) -> None:
    """An empty path names the whole message. That is left alone here, because the engine omits it from the view."""
    if path:
        del at(node, path[:-1])[path[-1]]


def get_path(node: Any, *keys: str) -> Any:
    """The value of a nested field, or None if it is missing or a value on the path is not an object."""
    for key in keys:
        if not isinstance(node, dict):
            return None
        node = node.get(key)
    return node


def set_path(node: Json, keys: tuple[str, ...], value: Any) -> None:
    """Set a nested field, creating any missing objects above it."""
    for key in keys[:-1]:
        if not isinstance(node.get(key), dict):
            node[key] = {}
        node = node[key]
    node[keys[-1]] = value


def delete_path(node: Any, *keys: str) -> bool:
    """Delete a nested field, and say whether it held anything."""
    holder = get_path(node, *keys[:-1])
    return isinstance(holder, dict) and holder.pop(keys[-1], None) is not None
