"""Turnfold's benchmark, beside its peers in the same run. docs/figures.md has the method."""
