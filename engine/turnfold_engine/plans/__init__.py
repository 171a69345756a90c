"""Plans as plain data, and how a stored one is matched to a history."""
