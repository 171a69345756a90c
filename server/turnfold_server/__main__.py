"""The `turnfold` process."""

import gc

# Imports and histories make many lasting objects and few cycles. Python's default would search them again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def run() -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from turnfold_server.cli import main

    status = main()
    gc.freeze()  # Or Python would search them all once more on its way out.
    return status


if __name__ == "__main__":
    raise SystemExit(run())
