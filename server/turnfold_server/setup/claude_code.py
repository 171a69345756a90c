"""Claude Code loads each plugin in its `skills` folder."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from turnfold_server.setup.host import Host, folder_in, settings_in
from turnfold_server.setup.installation import own_program, plugin_source
from turnfold_server.setup.pieces import File, Folder

_ID = "turnfold@skills-dir"


class ClaudeCode(Host):
    name, title, program = "claude-code", "Claude Code", "claude"

    def piece(self) -> Folder:
        """A copy, since a plugin may import nothing from outside its folder."""
        folder = _home() / "skills/turnfold"
        command = File(folder / "hooks/program.ts", f"export const PROGRAM = {json.dumps(own_program())};\n")
        return Folder(folder, plugin_source("claude-code"), command)

    def refresh(self) -> None:
        """After an upgrade, renews a copy that this installation made. Failing that, the old one still works."""
        with suppress(OSError):
            piece = self.piece()
            if piece.marked.state() == "current" and piece.state() == "outdated":
                piece.write()

    def is_installed(self) -> bool:
        return super().is_installed() or _home().is_dir()

    def obstacles(self) -> Iterator[str]:
        enabled = settings_in(_home() / "settings.json").get("enabledPlugins")
        for name in enabled if isinstance(enabled, dict) else ():
            if name.startswith("turnfold@") and name != _ID:
                yield f"It has the plugin from a marketplace. Run `claude plugin uninstall {name}` first."

    def faults(self) -> Iterator[str]:
        path = _home() / "settings.json"
        if settings_in(path).get("disableAllHooks") is True:
            yield f"`disableAllHooks` in {path} keeps the plugin from running."
        if (listing := self._ask("plugin", "list", "--json")) is None:
            return
        try:
            plugins = {plugin["id"]: plugin for plugin in json.JSONDecoder().raw_decode(listing)[0]}
        except (ValueError, TypeError, KeyError):
            plugins = {}
        if _ID not in plugins:
            yield "It does not list the plugin. Run `claude update`, and see `claude plugin list`."
        elif errors := plugins[_ID].get("errors"):
            yield f"It cannot load the plugin: {errors[0]}"
        elif not plugins[_ID].get("enabled"):
            yield f"The plugin is turned off. Run `claude plugin enable {_ID}`."
        elif "session.compact" not in (self._ask("plugin", "validate", folder := str(self.piece().path)) or ""):
            yield f"It refuses the plugin's hooks. Run `claude update`, and see `claude plugin validate {folder}`."


def _home() -> Path:
    return folder_in("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
