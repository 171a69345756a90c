"""From the text of the config file to checked values. Each error names its key."""

import re
import tomllib
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from turnfold_protocol.decoding import shorten
from turnfold_server.config import HOSTS, ConfigError
from turnfold_server.config.amounts import parse_count, parse_request_size, parse_share
from turnfold_server.config.keys import KEYS, Key

Setting = tuple[Key, Any, str | None]  # with the host whose table it is in


class _BadKeyError(Exception):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


def read_settings(text: str, path: Path) -> list[Setting]:
    """Those outside any host's table come first."""
    try:
        return sorted(_settings(tomllib.loads(text), None, path.parent), key=lambda setting: setting[2] is not None)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(path, f"It is not valid TOML: {error}.{_line_at(text, str(error))}") from None
    except RecursionError:
        raise ConfigError(path, "It is nested too deeply.") from None
    except _BadKeyError as error:
        raise ConfigError(path, str(error)) from None


def _line_at(text: str, error: str) -> str:
    """Names the key, but not the value, which may hold a password."""
    number = re.search(r"at line (\d+)", error)
    key = re.match(r"\s*([\w.-]+)\s*=", text.split("\n")[int(number[1]) - 1]) if number else None
    if key and "\\" in key.string:
        return f" Check {shorten(key[1])}. A value with a backslash needs single quotes, as in 'C:\\data'."
    return f' Check {shorten(key[1])}. Any value but a number, true or false needs quotes, as in "80k".' if key else ""


def _settings(table: dict[str, Any], host: str | None, folder: Path) -> Iterator[Setting]:
    for name, given in table.items():
        where = f"{host}.{shorten(name)}" if host else shorten(name)
        if host is None and name in HOSTS:
            if not isinstance(given, dict):
                raise _BadKeyError(where, f"expected a table, which begins with the line [{name}]")
            yield from _settings(given, name, folder)
            continue
        _check_known(name, [*KEYS, *(() if host else HOSTS)], where)
        key = KEYS[name]
        if host and key.group == "options":
            raise _BadKeyError(where, "all hosts share this setting, so it belongs above the first table")
        value = _value(given, key, where)
        yield key, _anchored(value, folder, where) if _is_path(key, value) else value, host


def _check_known(name: str, known: Collection[str], where: str) -> None:
    if name not in known:
        closest = get_close_matches(name.lower(), known, n=1)
        advice = f"Did you mean {closest[0]}?" if closest else f"The keys are {', '.join(known)}."
        raise _BadKeyError(where, f"unknown key. {advice}")


def _value(given: Any, key: Key, where: str) -> Any:
    try:
        if key.name == "max_request_tokens":
            return parse_request_size(str(given))
        return msgspec.convert(_as_on_wire(given, inspect.type_info(key.type), where), key.type)
    except msgspec.ValidationError as error:
        problem, _, inside = str(error).replace(" | null", "").replace("`", "").partition(" - at $")
        inside = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", inside)  # as the file spells its keys
        raise _BadKeyError(where + inside, problem[0].lower() + problem[1:]) from None
    except ValueError as error:
        raise _BadKeyError(where, str(error)) from None


def _as_on_wire(given: Any, expected: inspect.Type, where: str) -> Any:
    """Reads `80k`, `35%` and snake_case names. What does not fit the type is left for `msgspec.convert` to refuse."""
    try:
        match given, expected:
            case _, inspect.Metadata(type=inner) | inspect.UnionType(types=(inner, inspect.NoneType())):
                return _as_on_wire(given, inner, where)
            case str(), inspect.IntType():
                return parse_count(given)
            case str() | int() | float(), inspect.FloatType(le=1):
                return parse_share(str(given))
            case _, inspect.LiteralType(values=allowed) if given not in allowed:
                raise ValueError(f"expected one of {', '.join(map(str, allowed))}, not {shorten(repr(given))}")
            case list(), inspect.CollectionType(item_type=inner):
                return [_as_on_wire(item, inner, f"{where}[{index}]") for index, item in enumerate(given)]
            case dict(), inspect.DictType(value_type=inner):
                return {name: _as_on_wire(item, inner, f"{where}.{shorten(name)}") for name, item in given.items()}
            case dict(), inspect.StructType(fields=fields):
                by_name, renamed = {field.name: field for field in fields}, {}
                for name, item in given.items():
                    _check_known(name, by_name, inside := f"{where}.{shorten(name)}")
                    renamed[by_name[name].encode_name] = _as_on_wire(item, by_name[name].type, inside)
                return renamed
    except ValueError as error:
        raise _BadKeyError(where, str(error)) from None
    return given


def _is_path(key: Key, value: Any) -> bool:
    if key.name == "state_dir":
        return "://" not in value  # The store says where a database's URL belongs.
    return key.name == "tokenizer" and bool(re.search(r"[./\\]", value))


def _anchored(path: str, folder: Path, where: str) -> str:
    """Hosts run in many folders, so a relative path starts from the file's own."""
    try:
        if path and "\0" not in path:
            return str(folder / Path(path).expanduser())
    except RuntimeError:  # `~name` of no user
        pass
    raise _BadKeyError(where, "expected a path")
