"""The stores under `stateDir`: SQLite for records and the archive, plain files for what the agent opens."""
