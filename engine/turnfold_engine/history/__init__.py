"""From native messages to a history: parts, turns and counts, each worked out once."""
