"""Generates protocol/openrpc.json and the parts of the manual that come from the code. It is not installed."""
