"""Turns a history into a view that fits. It does no I/O: it returns jobs for the server to run."""
