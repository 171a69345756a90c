"""Finds where Codex would send its requests and when it would summarise, and points one run of it at the gateway."""

import os
import subprocess
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

_OPENAI_URL = "https://api.openai.com/v1"
_CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
_SYSTEM_CONFIG = Path("/etc/codex/config.toml")
_FALLBACK_WINDOW = 272_000  # Codex takes this for a model that it does not list.
_COMPACTS_AT = 0.9  # of the window
_LIMIT_KEYS = ("model_context_window", "model_auto_compact_token_limit")
_CATALOGUE_SECONDS = 10
_SENT_ELSEWHERE = ("--oss", "--remote", "--cloud")
_WITHOUT_SCREEN = ("exec", "e", "review")
_WITHOUT_MODEL = {
    "agents", "archive", "completion", "debug", "delete", "doctor", "exec-server", "features", "help", "login",
    "logout", "mcp", "migrate-nfs-db", "migrate-rollouts", "plugin", "queue", "remote-control", "sandbox",
    "unarchive", "update",
}  # fmt: skip
_ONLY_PRINTS = {"-h", "--help", "-V", "--version"}


class CannotRedirect(Exception):
    """This run's requests would not pass the gateway. The message says why."""


class _Model(Struct):
    slug: str
    context_window: int | None = None
    max_context_window: int | None = None
    auto_compact_token_limit: int | None = None


class _Catalogue(Struct):
    models: list[_Model]


class Codex:
    """A command line that starts Codex, with the configuration that it would run under."""

    def __init__(self, command: Sequence[str]) -> None:
        self.command = list(command)
        self._program, *self._arguments = command
        self._options = self._arguments[: [*self._arguments, "--"].index("--")]
        self._limits: dict[str | None, int] = {}

    @property
    def calls_model(self) -> bool:
        return _WITHOUT_MODEL.isdisjoint(self._options[:1]) and _ONLY_PRINTS.isdisjoint(self._options)

    @property
    def draws_screen(self) -> bool:
        return not any(option in _WITHOUT_SCREEN for option in self._options)

    def check(self) -> None:
        for option in self._options:
            if option.partition("=")[0] in _SENT_ELSEWHERE:
                raise CannotRedirect(f"With {option.partition('=')[0]}, Codex's requests do not pass the gateway.")
        if self._url_key != "openai_base_url" and self._url_key not in self._config:
            raise CannotRedirect(f"Codex's configuration has no {self._url_key} to redirect.")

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
        raise CannotRedirect("Codex is not logged in. After `codex login`, or with --upstream, it will be pruned.")

    def catalogue(self) -> list[_Model]:
        """The models that Codex knows. It takes Codex half a second to list them."""
        command = [self._program, *self._settings_given("-c", "--config"), "debug", "models"]
        try:
            ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_CATALOGUE_SECONDS)
            return msgspec.json.decode(ran.stdout, type=_Catalogue).models
        except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError):
            return []

    def context_limit(self, model: str | None, catalogue: list[_Model]) -> int:
        """The size at which Codex would summarise the history itself."""
        if model not in self._limits:
            # This is read late, because Codex asks whether to trust a new project only after it has started.
            config = self._config
            with suppress(CannotRedirect, OSError):  # Codex will report it.
                config = config | self._project_limits() | self._overrides()
            listed = (each for each in catalogue if (model or "").startswith(each.slug))
            known = max(listed, key=lambda each: len(each.slug), default=_Model(""))
            window, compacts_at = (value if type(value := config.get(key)) is int else None for key in _LIMIT_KEYS)
            window = window or known.context_window or _FALLBACK_WINDOW
            limit = int(_COMPACTS_AT * min(window, known.max_context_window or window))
            self._limits[model] = max(1, min(limit, compacts_at or known.auto_compact_token_limit or limit))
        return self._limits[model]

    def command_to_resume(self, thread: str) -> list[str]:
        settings = [*self._settings_given("-p", "--profile"), *self._settings_given("-c", "--config")]
        return [Path(self._program).name, "resume", *settings, thread]

    def command_through(self, gateway_url: str) -> list[str]:
        """Codex's shared background server would outlive the gateway, so this run does without it."""
        arguments, override = self._arguments.copy(), f'{self._url_key}="{gateway_url}"'
        for index, setting in self._values_of("-c", "--config"):
            if setting.partition("=")[0].strip() == self._url_key:
                arguments[index] = arguments[index].removesuffix(setting) + override
        no_daemon = [] if "--no-daemon" in self._options else ["--no-daemon"]
        return [self._program, *no_daemon, "-c", override, *arguments]

    @cached_property
    def _url_key(self) -> str:
        provider = self._config.get("model_provider", "openai")
        return "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"

    @cached_property
    def _config(self) -> dict[str, Any]:
        return self._read_config()

    def _read_config(self) -> dict[str, Any]:
        """The settings by their dotted keys, but for a project's. A later layer wins."""
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        paths = [_SYSTEM_CONFIG]
        if "--ignore-user-config" not in self._options:
            paths.append(home / "config.toml")
        paths += [home / f"{name}.config.toml" for _, name in self._values_of("-p", "--profile")]
        return _read_layers(paths) | self._overrides()

    def _project_limits(self) -> dict[str, Any]:
        """A trusted project may have settings in each folder from its root down. Only its limits are taken."""
        folder = Path.cwd().joinpath(*(value for _, value in self._values_of("-C", "--cd"))).resolve()
        upward = [folder, *folder.parents]
        root = next((each for each in upward if (each / ".git").exists()), folder)
        config, paths = self._read_config(), []
        for each in reversed(upward[: upward.index(root) + 1]):
            levels = (config.get(f"projects.{owner}.trust_level") for owner in (each, root, _main_checkout(root)))
            if next(filter(None, levels), None) == "trusted":
                paths.append(each / ".codex/config.toml")
        return {key: value for key, value in _read_layers(paths).items() if key in _LIMIT_KEYS}

    def _overrides(self) -> dict[str, Any]:
        settings = (setting.partition("=") for _, setting in self._values_of("-c", "--config"))
        return dict(_flattened({key.strip(): _toml_or_text(value.strip()) for key, _, value in settings}))

    def _settings_given(self, short: str, long: str) -> list[str]:
        return [word for _, value in self._values_of(short, long) for word in (short, value)]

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


def _read_layers(paths: Iterable[Path]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for path in filter(Path.is_file, paths):
        try:
            config.update(_flattened(tomllib.loads(path.read_text(encoding="utf-8-sig"))))
        except ValueError as error:
            raise CannotRedirect(f"{path}: {error}.") from None
    return config


def _main_checkout(root: Path) -> Path:
    """A git worktree is trusted with its repository."""
    pointer = (root / ".git").read_text(errors="replace") if (root / ".git").is_file() else ""
    return (root / pointer.removeprefix("gitdir:").strip().rpartition("/.git/worktrees/")[0]).resolve()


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
