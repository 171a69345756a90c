"""The Python client of a Turnfold server."""
