"""The types that every other package shares, and all that is stored."""
