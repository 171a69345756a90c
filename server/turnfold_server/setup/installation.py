"""Where this installation of Turnfold is."""

import sys
from pathlib import Path

_IN_A_CHECKOUT = {"claude-code": "clients/claude-code/plugin", "typescript": "clients/typescript/src"}


def own_program() -> list[str]:
    """The words that run this `turnfold` whatever is on PATH. In a self-contained build, that is the executable."""
    return [sys.executable, *([] if getattr(sys, "frozen", False) else ["-P", "-m", "turnfold_server"])]


def plugin_source(name: str) -> Path:
    """A wheel carries the plugins in this package. An editable install leaves them in the checkout."""
    here = Path(__file__).parent
    return here / "plugins" / name if (here / "plugins").is_dir() else here.parents[2] / _IN_A_CHECKOUT[name]
