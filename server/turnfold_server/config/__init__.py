"""The user's settings: one TOML file for the commands, the gateway and the coding agents' plugins.

`turnfold serve` does not read it, so a program that embeds Turnfold behaves alike on every machine.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

from turnfold_protocol.errors import ErrorCode, TurnfoldError

HOSTS = ("claude-code", "codex", "pi", "oh-my-pi", "opencode", "gateway")  # Each may have a table of its own.
# These keys yield to a variable of the environment.
VARIABLES = {"store": "TURNFOLD_STORE", "namespace": "TURNFOLD_NAMESPACE"}


class ConfigError(TurnfoldError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(ErrorCode.INVALID_PARAMS, f"{path}: {problem}")


class Config(NamedTuple):
    """What the user has set, by the Python names of the fields. A default is never in here."""

    path: Path
    params: dict[str, Any]  # of `ProcessParams`
    options: dict[str, Any]  # of `InitializationOptions`
    host_options: dict[str, Any]  # of `keys.HostOptions`
    sources: dict[str, str]  # for each key: `file`, a host's table such as `[pi]`, or a variable's name

    def on_wire(self, group: str) -> dict[str, Any]:
        """One of the three groups, with the names that JSON has."""
        if not (settings := getattr(self, group)):
            return {}
        from turnfold_server.config.keys import KEYS

        return {KEYS[name].wire_name: value for name, value in settings.items()}


def config_path() -> Path:
    if given := os.environ.get("TURNFOLD_CONFIG"):
        return Path(given).absolute()
    import platformdirs

    return platformdirs.user_config_path("turnfold", appauthor=False) / "config.toml"


def load_config(host: str | None = None) -> Config:
    """The environment wins over the host's table, and that over the rest of the file. All of the file is checked."""
    config = Config(config_path(), {}, {}, {}, {})
    if text := _read(config.path):
        from turnfold_server.config.reading import read_settings  # Most users have no file, and need not wait for this.

        for key, value, table in read_settings(text, config.path):
            if table in (None, host):
                getattr(config, key.group)[key.name] = value
                config.sources[key.name] = f"[{table}]" if table else "file"
    for name, variable in VARIABLES.items():
        if value := os.environ.get(variable):
            config.options[name], config.sources[name] = value, variable
    return config


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise ConfigError(path, "It is not UTF-8. Save it in that encoding.") from None
