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
    """An empty path is the message itself, which the engine leaves out."""
    if path:
        del at(node, path[:-1])[path[-1]]


def get_path(node: Any, *keys: str) -> Any:
    """The value under fields that nothing has validated, or None."""
    for key in keys:
        if not isinstance(node, dict):
            return None
        node = node.get(key)
    return node


def set_path(node: Json, keys: tuple[str, ...], value: Any) -> None:
    """Set a nested field, making the objects on the way."""
    for key in keys[:-1]:
        if not isinstance(node.get(key), dict):
            node[key] = {}
        node = node[key]
    node[keys[-1]] = value


def delete_path(node: Any, *keys: str) -> bool:
    """Delete a nested field, and say whether it held anything."""
    holder = get_path(node, *keys[:-1])
    return isinstance(holder, dict) and holder.pop(keys[-1], None) is not None
