"""A frozen server is replaced within seconds, and a busy one never is."""

import itertools
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.clients.histories import building, summary, talking
from tests.raw_server import HANG_SECONDS
from tests.server.lsp.fake_service import COMMAND
from turnfold import Client, InProcessTransport, ServerUnavailableError, watchdog
from turnfold.transports import DEFAULT_COMMAND, StdioTransport

WRAPPER = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]


def open_session(client, key="key"):
    return client.session(key, format="openai-chat", context_limit=20_000)


def servers(traffic):
    return [each.connection for each in traffic if each.method == "initialize"]


def test_a_frozen_server_is_replaced_with_its_wrapper_and_the_call_gets_its_view(options, traffic, caplog):
    with Client(command=[*WRAPPER, *DEFAULT_COMMAND], frozen_after=1, **options) as client:
        session = open_session(client)
        before = session.process(building(20))
        [frozen] = psutil.Process(servers(traffic)[0].process.pid).children()
        frozen.suspend()
        after = session.process(building(21))
    assert (after.outcome, after.messages[:-2], len(servers(traffic))) == ("replayed", before.messages, 2)
    assert "froze" in caplog.text
    with suppress(psutil.NoSuchProcess):  # It may be reaped at any moment.
        assert frozen.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_the_work_of_a_server_behind_wrappers_counts(depth):
    script = "import time\nwhile time.process_time() < 0.5: pass\nprint(flush=True)\ninput()"
    channel = StdioTransport([*WRAPPER * depth, sys.executable, "-c", script]).open()
    with channel.process:
        channel.process.stdout.readline()
        worked = channel.processor_seconds()
        channel.abort()
    assert worked > 0.4


def test_a_call_that_freezes_the_new_server_too_fails(traffic):
    with Client(command=COMMAND, frozen_after=0.5) as client, pytest.raises(ServerUnavailableError, match="froze"):
        open_session(client, "block").recall("")
    assert [server.has_frozen for server in servers(traffic)] == [True, True]


def test_a_server_that_freezes_as_it_restarts_is_given_up_on(options, traffic, tmp_path):
    script = (
        "import os, sys, time; os.path.exists(sys.argv[1]) and time.sleep(600); os.execv(sys.argv[2], sys.argv[2:])"
    )
    command = [sys.executable, "-c", script, str(tmp_path / "frozen"), *DEFAULT_COMMAND]
    with Client(command=command, frozen_after=0.5, **options) as client:
        client.start()
        (tmp_path / "frozen").touch()
        psutil.Process(servers(traffic)[0].process.pid).suspend()
        with pytest.raises(ServerUnavailableError, match="froze"):
            open_session(client).status()


@pytest.mark.parametrize("slow", ["summarize", "on_progress"])
@pytest.mark.parametrize("transport", [None, InProcessTransport()], ids=["child", "thread"])
def test_a_server_that_waits_for_the_host_is_not_frozen(slow, transport, options, traffic):
    naps = [2.5]

    def napping(name, callback):
        return lambda value: (name == slow and naps and time.sleep(naps.pop())) or callback(value)

    with Client(summarize=napping("summarize", summary), frozen_after=1.5, transport=transport, **options) as client:
        view = open_session(client).process(talking(), on_progress=napping("on_progress", str))
    assert ("Said by the summariser" in str(view.messages), naps, len(servers(traffic))) == (True, [], 1)


@pytest.mark.parametrize(("work_a_tick", "ticks_allowed"), [(0, 12), (0.1, 120)])
def test_a_silent_server_that_works_is_given_ten_times_as_long(work_a_tick, ticks_allowed, monkeypatch):
    class Silent:
        ticks = pings = 0

        def is_silent_since(self, _):
            self.ticks += 1
            return True

        def ping(self):
            self.pings += 1

        def processor_seconds(self):
            return self.ticks * work_a_tick

        def abandon(self, _):
            answer.set_result(None)

    monkeypatch.setattr(watchdog, "_TICK_SECONDS", 1 / 1024)
    answer, server = watchdog.Future(), Silent()
    watchdog.wait_for([answer], server, HANG_SECONDS, 12 / 1024)
    assert (server.ticks, server.pings) == (ticks_allowed, 1)


def test_an_answer_that_comes_between_two_ticks_is_heard(monkeypatch):
    class Prompt:
        heard_at, pings = 0.0, 0

        def is_silent_since(self, moment):
            return self.heard_at < moment

        def ping(self):
            self.heard_at, self.pings = watchdog.monotonic(), self.pings + 1
            if self.pings == 5:
                answer.set_result("answered")

        def processor_seconds(self):
            return 0

        def abandon(self, reason):
            answer.set_result(reason)

    monkeypatch.setattr(watchdog, "_TICK_SECONDS", 1 / 1024)
    monkeypatch.setattr(watchdog, "monotonic", itertools.count(1).__next__)
    answer = watchdog.Future()
    watchdog.wait_for([answer], Prompt(), None, 12 / 1024)
    assert answer.result() == "answered"
