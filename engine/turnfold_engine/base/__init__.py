"""The types that every other package shares, including everything that is stored in a conversation's record."""
