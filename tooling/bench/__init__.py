"""Turnfold's benchmark, beside its peers in the same run. docs/reference/figures.md has the method."""
