"""Where conversations are kept. `store.py` is the interface, and `sqlite/` and `postgres/` each implement it."""
