"""pi, Oh My Pi and OpenCode load TypeScript themselves. A small file in their folder imports the installed adapter."""

import json
import os
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from string import Template

from turnfold_server.setup.host import Host, folder_in, settings_in
from turnfold_server.setup.installation import own_program, plugin_source
from turnfold_server.setup.pieces import File

_MISSING = "Turnfold is not pruning. Run `turnfold setup` again, or delete "
_LOADER = Template("""\
const options = { client: { command: process.env.TURNFOLD_COMMAND ? undefined : $command } };
const load = () => import($adapter).catch((error) => console.error($missing, error.message));

export default $export;
""")


class _Extensible(Host):
    _adapter: str
    _export: str
    _plugins: str  # the folder that it loads from

    @abstractmethod
    def _home(self) -> Path: ...

    def piece(self) -> File:
        path = self._home() / self._plugins / "turnfold.ts"
        text = _LOADER.substitute(
            command=json.dumps([*own_program(), "serve"]),
            adapter=json.dumps(str(plugin_source("typescript") / "adapters" / self._adapter)),
            missing=json.dumps(f"{_MISSING}{path}."),
            export=self._export,
        )
        return File(path, text)

    def is_installed(self) -> bool:
        return super().is_installed() or self._home().is_dir()

    def obstacles(self) -> Iterator[str]:
        if (own := self.piece().path.with_suffix(".js")).exists():
            yield f"{own} would load Turnfold twice. Move its options to the config file, and delete it."

    def _loaded_by(self, name: str, key: str) -> Iterator[str]:
        """The entries of a list in its settings that are Turnfold's npm package."""
        path = self._home() / name
        entries = settings_in(path).get(key)
        for entry in entries if isinstance(entries, list) else ():
            source = entry.get("source") if isinstance(entry, dict) else entry
            source = source[0] if isinstance(source, list) and source else source
            if isinstance(source, str) and _is_our_package(source, path.parent):
                yield f"`{key}` in {path} would load Turnfold twice. Take {json.dumps(source)} out of it."


class Pi(_Extensible):
    name, title, program = "pi", "pi", "pi"
    _adapter, _plugins = "pi.ts", "extensions"
    _export = "async (host) => (await load())?.createExtension(options)(host)"

    def _home(self) -> Path:
        return folder_in("PI_CODING_AGENT_DIR", Path.home() / ".pi/agent")

    def obstacles(self) -> Iterator[str]:
        yield from super().obstacles()
        yield from self._loaded_by("settings.json", "packages")

    def faults(self) -> Iterator[str]:
        """Its help lists the flags of the extensions that loaded."""
        shown = self._ask("--help", PI_OFFLINE="1", PI_SKIP_VERSION_CHECK="1")
        if shown is not None and "--turnfold-kernel" not in shown:
            yield "It does not load the extension. Start `pi` to see why, and check that `pi config` has it turned on."


class OhMyPi(_Extensible):
    name, title, program = "oh-my-pi", "Oh My Pi", "omp"
    _adapter, _plugins, _export = Pi._adapter, Pi._plugins, Pi._export

    def _root(self) -> Path:
        return Path.home() / (os.environ.get("PI_CONFIG_DIR") or ".omp")

    def _home(self) -> Path:
        profile = os.environ.get("OMP_PROFILE", os.environ.get("PI_PROFILE", "")).strip()
        if profile not in ("", "default"):
            return self._root() / "profiles" / profile / "agent"
        return folder_in("PI_CODING_AGENT_DIR", self._root() / "agent")

    def is_installed(self) -> bool:
        return Host.is_installed(self) or self._root().is_dir()  # `PI_CODING_AGENT_DIR` may be pi's

    def obstacles(self) -> Iterator[str]:
        yield from super().obstacles()
        if os.path.lexists(self._root() / "plugins/node_modules/turnfold"):
            yield "It has Turnfold as a linked plugin. Run `omp plugin uninstall turnfold` first."


class OpenCode(_Extensible):
    name, title, program = "opencode", "OpenCode", "opencode"
    _adapter, _plugins = "opencode.ts", "plugins"
    _export = '{ id: "turnfold", server: async (host) => (await load())?.default.server(host, options) ?? {} }'

    def _home(self) -> Path:
        return folder_in("OPENCODE_CONFIG_DIR", folder_in("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode")

    def obstacles(self) -> Iterator[str]:
        yield from super().obstacles()
        for name in ("config.json", "opencode.json", "opencode.jsonc"):
            yield from self._loaded_by(name, "plugin")

    def faults(self) -> Iterator[str]:
        if os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            yield "OPENCODE_PURE keeps it from loading plugins."


def _is_our_package(source: str, base: Path) -> bool:
    try:
        manifest = base / Path(source.removeprefix("file://")).expanduser() / "package.json"
        return bool(json.loads(manifest.read_bytes())["name"] == "turnfold")
    except (OSError, ValueError, RuntimeError, LookupError, TypeError):
        return False
