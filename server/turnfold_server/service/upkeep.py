"""Work on the store that no call waits for. It runs in threads, so that the event loop stays free."""

import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.logs import logger_for
from turnfold_server.service.activity import NO_ACTIVITY, Activity

logger = logger_for(__name__)

SAVE_SECONDS = 15
SWEEP_SECONDS = 60


class Repeating:
    """Runs `work` again and again, from the first `start` until `stop`, which waits for a run under way."""

    def __init__(self, work: Callable[[], None], seconds: float, *, at_once: bool) -> None:
        self._work, self._seconds, self._at_once = work, seconds, at_once
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="turnfold-upkeep", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join()

    def _run(self) -> None:
        is_due = self._at_once
        while is_due or not self._stopped.wait(self._seconds):
            is_due = False
            try:
                self._work()
            except TurnfoldError as error:
                logger.warning("turnfold: %s", error.message)


class Ledger:
    """Gathers activity and saves it in batches, so that a request which writes nothing else stays a read."""

    def __init__(self, save: Callable[[Mapping[str, Activity]], None]) -> None:
        self._save = save
        self._unsaved: dict[str, Activity] = {}
        self._lock = threading.Lock()
        self._saving_all = threading.Lock()  # held while a batch is neither in `_unsaved` nor in the store
        self._timer = Repeating(self.save, SAVE_SECONDS, at_once=False)

    def add(self, key: str, activity: Activity) -> None:
        with self._lock:
            self._unsaved[key] = self._unsaved.get(key, NO_ACTIVITY).plus(activity)
        self._timer.start()

    def discard(self, key: str) -> None:
        """Blocks while a batch is being saved, or that could be added to the next conversation under the key."""
        with self._saving_all, self._lock:
            self._unsaved.pop(key, None)

    def save(self, only: str | None = None) -> None:
        """Blocks. What the store cannot take is dropped, since statistics must never fail a call."""
        with self._saving_all if only is None else nullcontext():  # A plan never waits for other conversations.
            with self._lock:
                batch = {key: self._unsaved.pop(key) for key in list(self._unsaved) if only in (None, key)}
            if batch:
                with suppress(TurnfoldError):
                    self._save(batch)

    def close(self) -> None:
        self._timer.stop()
        self.save()
