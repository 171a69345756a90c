"""Turns a history into a view that fits. Pure: work for the outside comes back as values."""
