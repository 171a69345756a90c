"""What a call sees of the activity that the ledger's timer is saving at that very moment."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.resilience.chats import chat, delete, process
from tests.server.service.talk import HANG_SECONDS
from turnfold_server.stores.sqlite.records import SqliteRecords


class TellingLock:
    """Calls `on_wait` when a thread has to wait for it."""

    def __init__(self, on_wait):
        self._lock, self._on_wait = threading.Lock(), on_wait

    def __enter__(self):
        if not self._lock.acquire(blocking=False):
            self._on_wait()
            self._lock.acquire()

    def __exit__(self, *_):
        self._lock.release()


@pytest.fixture
def during_a_save(monkeypatch, new_host):
    """Runs `work` on a host whose timer has taken a batch. That is written once `work` has ended, or waits for it."""
    add_activity, may_write, held = SqliteRecords.add_activity, threading.Event(), []

    def held_up(*given):
        if held:
            held.pop()()
            assert may_write.wait(HANG_SECONDS)
        add_activity(*given)

    def run(work):
        process(host, "chat", chat("wombat"))
        assert "plan" not in process(host, "chat", chat("wombat"), project="/later")
        calls = []

        def begin():
            calls.append(thread.submit(work, host))
            calls[0].add_done_callback(lambda _: may_write.set())

        with ThreadPoolExecutor(1) as thread:
            held.append(begin)
            host.service._ledger.save()
        return host, calls[0].result()

    monkeypatch.setattr(SqliteRecords, "add_activity", held_up)
    host = new_host()
    host.service._ledger._saving_all = TellingLock(may_write.set)
    return run


def listed(host):
    [session] = host.request("session/list", {})["sessions"]
    return session.get("project"), session["firstPrompt"]


def test_a_listing_has_it(during_a_save):
    _, found = during_a_save(listed)
    assert found == ("/later", "Look into wombat")


def test_none_of_it_passes_to_the_next_conversation_under_a_deleted_key(during_a_save):
    host, _ = during_a_save(lambda host: delete(host, "chat") and process(host, "chat", chat("numbat")))
    assert listed(host) == (None, "Look into numbat")
