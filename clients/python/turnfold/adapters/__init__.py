"""Adapters for agent frameworks. Each module needs the extra of its name."""

from turnfold.adapters.pruner import AdapterOptions

__all__ = ["AdapterOptions"]
