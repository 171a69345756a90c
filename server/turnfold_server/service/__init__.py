"""Turnfold's methods, with no transport. Python code can embed it with its own stores and stages.

Its names are in `exports.py`. They are imported on first use, so that a command which only reads a store does not wait
for the engine.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turnfold_server.service.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or name[:1].isupper():  # Any other name is a module's.
            from turnfold_server.service import exports

            if hasattr(exports, name):
                return getattr(exports, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
