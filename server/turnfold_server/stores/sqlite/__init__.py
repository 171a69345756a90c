"""The store under `stateDir`: for each conversation a SQLite file, and plain files for what the agent opens."""
