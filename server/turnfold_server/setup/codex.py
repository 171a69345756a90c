"""Codex has no hook on its requests. A shell function starts it through `turnfold run`.

Its own configuration stays as it is, since an address left there would break Codex whenever no gateway runs.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from turnfold_server.setup.host import Host, SetupError, folder_in
from turnfold_server.setup.installation import own_program
from turnfold_server.setup.pieces import Block, File, Piece

_GATEWAY_NEEDS = ("brotli", "httpx", "starlette", "uvicorn")
_OWN_FUNCTION = re.compile(r"^[ \t]*(function[ \t]+codex\b(?!-)|codex[ \t]*\(\))", re.MULTILINE)
_BY_HAND = "Start Codex with `turnfold run -- codex`."


class Codex(Host):
    name, title, program = "codex", "Codex", "codex"
    afterwards = "In a new terminal, `codex` is pruned."

    def piece(self) -> Piece:
        shell = Path(os.environ.get("SHELL", "")).stem
        if piece := _by_shell().get(shell):
            return piece
        raise SetupError(f"Only bash, zsh and fish can be set up, and SHELL names none of them. {_BY_HAND}")

    def pieces(self) -> list[Piece]:
        return list(_by_shell().values())

    def obstacles(self) -> Iterator[str]:
        if not all(map(find_spec, _GATEWAY_NEEDS)):
            yield "It needs the gateway. Install Turnfold again with its extra, turnfold[gateway]."
        piece = self.piece()
        if isinstance(piece, Block):
            own = piece.path if _OWN_FUNCTION.search(piece.users_text()) else None
        else:
            own = next(piece.path.parent.parent.glob("functions/codex.fish"), None)
        if own:
            yield f"{own} has a `codex` function of your own. Have that run `turnfold run -- codex`."


def _by_shell() -> dict[str, Piece]:
    """A function, so that an alias of the user's still adds its flags. It lapses when Turnfold is uninstalled."""
    home, program = Path.home(), own_program()
    run = shlex.join([*program, "run", "--", "codex"])
    posix = f'if [ -x {shlex.quote(program[0])} ]; then\n  function codex {{ {run} "$@"; }}\nfi\n'
    words = ["'" + re.sub(r"(['\\])", r"\\\1", word) + "'" for word in program]
    fish = f"if test -x {words[0]}\n  function codex\n    {' '.join(words)} run -- codex $argv\n  end\nend\n"
    return {
        "bash": Block(_bash_file(home), posix),
        "zsh": Block(folder_in("ZDOTDIR", home) / ".zshrc", posix),
        "fish": File(folder_in("XDG_CONFIG_HOME", home / ".config") / "fish/conf.d/turnfold.fish", fish, "#"),
    }


def _bash_file(home: Path) -> Path:
    """A terminal on macOS starts a login shell, which reads only the first of three files that exists."""
    if sys.platform != "darwin":
        return home / ".bashrc"
    files = [home / name for name in (".bash_profile", ".bash_login", ".profile")]
    return next(filter(Path.exists, files), files[0])
