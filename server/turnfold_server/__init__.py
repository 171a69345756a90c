"""The service around the engine: its stores, its LSP binding and the `turnfold` command."""
