"""Generates protocol/openrpc.json and docs/methods.md. It is not part of the installed package."""
