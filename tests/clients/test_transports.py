import os
import subprocess
import sys
import threading
from base64 import b64encode

import anyio
import psutil
import pytest

from tests.clients.histories import building, summary, talking
from tests.raw_server import HANG_SECONDS
from turnfold import AsyncClient, Cancellation, Client, InProcessTransport, TurnfoldError


def open_session(client):
    return client.session("key", format="openai-chat", context_limit=20_000)


def run(script, *arguments):
    command = [sys.executable, "-X", "dev", "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS)
    assert done.returncode == 0, done.stderr
    return done


def test_in_process_gives_the_same_views_with_no_child(options):
    def views(client):
        session = open_session(client)
        made = [session.process(history) for history in (building(2), building(20), building(21), talking())]
        assert session.search("marker0x").hits
        session.delete()
        return [(view.outcome, view.messages, view.origins, view.tokens, view.warnings) for view in made]

    with Client(summarize=summary, **options) as client:
        expected = views(client)
    children = psutil.Process().children()
    with Client(summarize=summary, in_process=True, **options) as client:
        assert views(client) == expected
        assert psutil.Process().children() == children
        with pytest.raises(TurnfoldError, match="contextLimit"):
            open_session(client).process([], context_limit=0)
    assert "Said by the summariser" in str(expected[-1])
    assert "turnfold" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_an_async_client_runs_in_process_on_any_loop(options, backend):
    async def summarize(job):
        return summary(job)

    async def main():
        async with AsyncClient(summarize=summarize, in_process=True, **options) as client:
            return await open_session(client).process(talking(), on_progress=progress.append)

    progress = []
    assert "Said by the summariser" in str(anyio.run(main, backend=backend).messages)
    assert (progress[0].kind, progress[-1].kind) == ("begin", "end")


def test_a_call_in_process_can_be_cancelled(options):
    cancellation, released = Cancellation(), threading.Event()

    def summarize(_):
        Cancellation.current().on_cancel(released.set)
        cancellation.cancel()
        released.wait(HANG_SECONDS)

    with Client(summarize=summarize, in_process=True, **options) as client:
        with cancellation, pytest.raises(TurnfoldError, match="cancelled"):
            open_session(client).process(talking())
        assert released.wait(HANG_SECONDS)
        assert open_session(client).process(building(2)).fits


def test_a_transport_of_your_own_carries_the_messages_and_is_opened_again(options):
    class Recording:
        def open(self):
            channels.append(InProcessTransport().open())
            return channels[-1]

    channels = []
    with Client(transport=Recording(), **options) as client:
        session = open_session(client)
        before = session.process(building(20))
        channels[0].abort()
        assert session.process(building(20)).messages == before.messages
    assert [channel.wait(HANG_SECONDS) for channel in channels] == [True, True]


@pytest.mark.parametrize("other", [{"command": ["turnfold"]}, {"env": {"A": "1"}}, {"transport": InProcessTransport()}])
def test_two_ways_to_reach_the_server_are_refused(other):
    with pytest.raises(TypeError, match="only one"):
        Client(in_process=True, **other)


def test_in_process_leaves_logging_and_warnings_alone(tmp_path):
    script = """
import logging, sys, warnings
import turnfold

def settings():
    loggers = [logging.getLogger(name) for name in ("", "pygls", "pypdf", "PIL")]
    return [(each.level, list(each.handlers)) for each in loggers], list(warnings.filters)

logging.basicConfig(level=logging.DEBUG, stream=sys.stdout)
before = settings()
warnings.catch_warnings = None  # it changes the filters of every thread for a while
with turnfold.Client(in_process=True, state_dir=sys.argv[1], tokenizer="estimate") as client:
    file = {"kind": "attachment", "mediaType": "application/pdf", "data": sys.argv[2]}
    history = [{"role": "user", "items": [{"kind": "text", "text": "wombat"}, file]}]
    client.session("key", format="turns", context_limit=20_000).process(history)
assert "pypdf" in sys.modules and settings() == before
logging.getLogger("pygls.server").info("the host's own")
"""
    done = run(script, tmp_path, b64encode(b"%PDF-1.4\nwombat wombat").decode())
    quoting = [line for line in done.stdout.splitlines() if "wombat" in line or ":py" in line]
    assert (quoting, done.stderr) == (["INFO:pygls.server:the host's own"], "")


@pytest.mark.parametrize("in_process", ["", "yes"])
def test_a_client_that_is_never_closed_ends_its_server_and_prints_nothing(tmp_path, in_process):
    script = """
import atexit, sys, psutil, turnfold

atexit.register(lambda: print(psutil.Process().children()))  # it runs last
client = turnfold.Client(in_process=bool(sys.argv[2]), state_dir=sys.argv[1], tokenizer="estimate")
client.session("key", format="anthropic", context_limit=20_000).process([{"role": "user", "content": "Hello"}])
"""
    done = run(script, tmp_path, in_process)
    assert (done.stdout, done.stderr) == ("[]\n", "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.parametrize("in_process", ["", "yes"])
def test_a_forked_child_is_told_to_make_its_own_client(tmp_path, in_process):
    script = """
import os, sys, turnfold

def open_session():
    client = turnfold.Client(in_process=bool(sys.argv[2]), state_dir=sys.argv[1], tokenizer="estimate", max_restarts=0)
    return client, client.session("key", format="anthropic", context_limit=20_000)

client, session = open_session()
session.status()
if os.fork() == 0:
    for call in (session.status, client.start, lambda: session.configure(bypass_summaries=True)):
        try:
            call()
        except turnfold.ServerUnavailableError as error:
            print("forked" in error.message)
    client.close()
    print(open_session()[1].status().exists)
    sys.exit()
os.wait()
print(session.status().exists)
"""
    assert run(script, tmp_path, in_process).stdout.split() == ["True"] * 3 + ["False"] * 2


def test_delete_forgets_what_was_configured(options):
    with Client(summarize=summary, in_process=True, **options) as client:
        session = open_session(client)
        session.configure(bypass_summaries=True)
        assert not session.process(talking()).fits
        session.delete()
        assert "Said by the summariser" in str(session.process(talking()).messages)
