"""Noticing that the process named in `initialize` has died. LSP leaves this to the server."""

import os
import threading
import time
from collections.abc import Callable

_START_SECONDS = 1
_POLL_SECONDS = 0.25
_GRACE_SECONDS = 3


def watch_parent(process_id: int, on_death: Callable[[], None]) -> None:
    """Calls `on_death` from another thread, and ends this process if that does not."""
    threading.Thread(target=_watch, args=(process_id, on_death), name="turnfold-parent", daemon=True).start()


def _watch(process_id: int, on_death: Callable[[], None]) -> None:
    time.sleep(_START_SECONDS)  # importing psutil now would hold up the answers to `initialize` and the first request
    import psutil

    try:
        parent = psutil.Process(process_id)
        # `is_running` sees through a reused id, but is true of a zombie.
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    except psutil.AccessDenied:  # the server will still exit when stdin closes
        return
    except psutil.NoSuchProcess:
        pass
    on_death()
    time.sleep(_GRACE_SECONDS)
    os._exit(1)  # stuck in a handler, or in a write that nobody will read
