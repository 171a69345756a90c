"""Finds where Codex would send its requests, and points one run of it at the gateway instead."""

import os
import subprocess
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from turnfold_server.cli.arguments import usage_error

_OPENAI_URL = "https://api.openai.com/v1"
_CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
_SYSTEM_CONFIG = Path("/etc/codex/config.toml")
_WINDOW = 272_000  # This is the smallest window of the models that Codex lists.
_USABLE_SHARE = 0.95  # Codex fills no more of a window than this.
_SENT_ELSEWHERE = ("--oss", "--remote", "--cloud")
_WITHOUT_SCREEN = ("exec", "e", "review")


class Codex:
    """A command line that starts Codex, with the configuration that it would run under."""

    def __init__(self, command: Sequence[str]) -> None:
        self._program, *self._arguments = command
        self._options = self._arguments[: [*self._arguments, "--"].index("--")]
        for option in self._options:
            if option.partition("=")[0] in _SENT_ELSEWHERE:
                raise usage_error(f"With {option.partition('=')[0]}, Codex's requests would not pass the gateway.")
        self._config = self._read_config()
        provider = self._config.get("model_provider", "openai")
        self._url_key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
        if provider != "openai" and self._url_key not in self._config:
            raise usage_error(f"Codex's provider {provider!r} has no base_url in its configuration to redirect.")

    @property
    def draws_screen(self) -> bool:
        return not any(option in _WITHOUT_SCREEN for option in self._options)

    def base_url(self) -> str:
        if url := self._config.get(self._url_key):
            return str(url)
        if os.environ.get("CODEX_API_KEY") and not self.draws_screen:
            return _OPENAI_URL
        # Codex is asked, so that its credentials are never read here.
        status = subprocess.run([self._program, "login", "status"], stdin=subprocess.DEVNULL, capture_output=True)
        if b"API key" in status.stderr + status.stdout:
            return _OPENAI_URL
        if b"ChatGPT" in status.stderr + status.stdout:
            return _CHATGPT_URL
        raise usage_error("Cannot tell where Codex sends its requests. Run `codex login` first, or give --upstream.")

    def context_limit(self) -> int:
        """A limit under which views stay too small for Codex to compact the history itself."""
        window, compacts_at = (
            self._config.get(f"model_{name}") for name in ("context_window", "auto_compact_token_limit")
        )
        limit = int((window if isinstance(window, int) else _WINDOW) * _USABLE_SHARE)
        return min(limit, compacts_at) if isinstance(compacts_at, int) else limit

    def command_through(self, gateway_url: str) -> list[str]:
        """Codex's shared background server would outlive the gateway, so this run does without it."""
        arguments, override = self._arguments.copy(), f'{self._url_key}="{gateway_url}"'
        for index, setting in self._values_of("-c", "--config"):
            if setting.partition("=")[0].strip() == self._url_key:
                arguments[index] = arguments[index].removesuffix(setting) + override
        no_daemon = [] if "--no-daemon" in self._options else ["--no-daemon"]
        return [self._program, *no_daemon, "-c", override, *arguments]

    def _read_config(self) -> dict[str, Any]:
        """The settings by their dotted keys. A later layer wins."""
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        paths = [_SYSTEM_CONFIG]
        if "--ignore-user-config" not in self._options:
            paths.append(home / "config.toml")
        paths += [home / f"{name}.config.toml" for _, name in self._values_of("-p", "--profile")]
        config: dict[str, Any] = {}
        for path in filter(Path.is_file, paths):
            try:
                config.update(_flattened(tomllib.loads(path.read_text(encoding="utf-8"))))
            except ValueError as error:
                raise usage_error(f"{path}: {error}") from None
        for _, setting in self._values_of("-c", "--config"):
            key, _, value = setting.partition("=")
            config.update(_flattened({key.strip(): _toml_or_text(value.strip())}))
        return config

    def _values_of(self, short: str, long: str) -> Iterator[tuple[int, str]]:
        """Each value of an option, with the index of the argument that ends in it."""
        for index, option in enumerate(self._options):
            if option in (short, long):
                if index + 1 < len(self._options):
                    yield index + 1, self._options[index + 1]
            elif option.startswith(f"{long}="):
                yield index, option.removeprefix(f"{long}=")
            elif option.startswith(short):
                yield index, option.removeprefix(short).removeprefix("=")


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _toml_or_text(value: str) -> Any:
    try:
        return tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return value
