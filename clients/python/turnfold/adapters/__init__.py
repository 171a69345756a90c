"""Adapters for agent frameworks. Each module needs the extra of its name."""

from turnfold.adapters.pruner import AdapterOptions
from turnfold.telemetry import Unpruned

__all__ = ["AdapterOptions", "Unpruned"]
