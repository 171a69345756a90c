import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.clients.histories import building, summary, talking
from tests.raw_server import HANG_SECONDS
from turnfold import Cancellation, Client, ServerUnavailableError, TurnfoldError, connection, supervisor


def open_session(client, key="key"):
    return client.session(key, format="openai-chat", context_limit=20_000)


def crash(traffic):
    process = traffic[-1].connection.process
    process.kill()
    process.wait()


def starts(traffic):
    return sum(each.method == "initialize" for each in traffic)


def test_one_server_starts_on_first_use_and_ends_on_close(options, traffic):
    with Client(**options) as client:
        sessions = [open_session(client, str(number)) for number in range(4)]
        assert not traffic
        with ThreadPoolExecutor(4) as pool:
            assert all(view.fits for view in pool.map(lambda session: session.process(building(2)), sessions))
        assert client.start().tokenizer == "estimate"
    assert starts(traffic) == 1
    assert traffic[-1].connection.process.returncode == 0
    client.close()
    with pytest.raises(ServerUnavailableError, match="closed"):
        sessions[0].status()


def test_after_a_crash_the_view_and_its_size_are_the_same(options, traffic):
    with Client(**options) as client:
        session = open_session(client)
        before = session.process(building(20))
        crash(traffic)
        after = session.process(building(20), provider_reported_tokens=before.tokens.after)
    assert (after.outcome, after.messages) == ("replayed", before.messages)
    assert after.tokens.after == before.tokens.after


def test_after_a_crash_a_tool_gets_its_history_again(options, traffic):
    with Client(**options) as client:
        session = open_session(client)
        offered = session.process_turn(building(7)).nudge.ranges[0]
        crash(traffic)
        wanted = {"startRef": offered.start_ref, "endRef": offered.end_ref, "summary": "Ran make, with warnings. " * 4}
        assert not session.call_tool("compress", {"ranges": [wanted]}).is_error


def test_a_call_that_a_crash_interrupts_is_made_again(options, traffic):
    def summarize(job):
        if starts(traffic) == 1:
            crash(traffic[:1])
        return summary(job)

    with Client(summarize=summarize, **options) as client:
        assert "Said by the summariser" in str(open_session(client).process(talking()).messages)
    assert starts(traffic) == 2


def test_a_server_that_is_stuck_holds_up_no_cancelled_call_and_is_replaced(options, traffic, monkeypatch):
    monkeypatch.setattr(connection, "_STUCK_SECONDS", 0)
    submit, cancellation = connection.Connection.submit, Cancellation()

    def submit_and_give_up(*call):
        future = submit(*call)
        cancellation.cancel()
        return future

    with Client(**options) as client:
        client.start()
        stuck = traffic[-1].connection.process
        psutil.Process(stuck.pid).suspend()
        monkeypatch.setattr(connection.Connection, "submit", submit_and_give_up)
        with cancellation, pytest.raises(TurnfoldError, match="was cancelled"):
            open_session(client).process(building(200))  # more than a pipe holds
        stuck.wait(HANG_SECONDS)
        assert open_session(client).process(building(2)).fits


def test_the_environment_is_added_to_and_the_watched_process_can_be_left_out(options, traffic):
    for given in ({}, {"process_id": None}):
        with Client(env={"EXTRA": "1"}, **given, **options) as client:
            client.start()
            environment = psutil.Process(traffic[-1].connection.process.pid).environ()
        assert (environment["EXTRA"], environment["PATH"]) == ("1", os.environ["PATH"])
    assert [each.params["processId"] for each in traffic if each.method == "initialize"] == [os.getpid(), None]


def test_restarts_are_bounded_for_a_time(traffic, monkeypatch):
    with Client(command=[sys.executable, "-c", ""], max_restarts=1) as client:
        for problem in ("has exited", "has exited", "not restarted", "not restarted"):
            with pytest.raises(ServerUnavailableError, match=problem):
                client.start()
        assert starts(traffic) == 2
        monkeypatch.setattr(supervisor, "_RESTART_WINDOW_SECONDS", -1)
        with pytest.raises(ServerUnavailableError, match="has exited"):
            client.start()
        assert starts(traffic) == 3


def test_a_missing_command_is_named(tmp_path):
    with pytest.raises(ServerUnavailableError, match=r"cannot be started.*absent"):
        Client(command=[str(tmp_path / "absent")]).start()


def test_options_that_the_server_refuses_are_reported(options):
    with pytest.raises(TurnfoldError, match="hostTimeoutMs"):
        Client(host_timeout_ms=0, **options).start()


def test_the_server_imports_nothing_from_the_working_folder(options, tmp_path, monkeypatch):
    (tmp_path / "msgspec.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    with Client(**options) as client:
        assert client.start().protocol_version == 1


def test_a_host_that_never_closes_exits_and_leaves_no_server(tmp_path):
    script = (
        "import sys, turnfold; client = turnfold.Client(state_dir=sys.argv[1], tokenizer='estimate');"
        "client.start(); print(flush=True); input()"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as host:
        host.stdout.readline()
        assert psutil.Process(host.pid).children()
        host.communicate(b"\n", HANG_SECONDS)  # the server shares stderr, so this waits for it too
    assert host.returncode == 0
