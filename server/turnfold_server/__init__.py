"""The service around the engine: its stores, its LSP binding and the `turnfold` command."""

__version__ = "0.1.0"  # The build reads it from here. Asking `importlib.metadata` would slow every start.
