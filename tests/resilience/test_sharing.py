"""Many servers on one folder, and many conversations on one server."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.hosting import LocalHost, text_of
from tests.resilience.chats import (
    assert_whole,
    chat,
    connect,
    delete,
    handles_in,
    output,
    params,
    process,
    recall,
    search,
)
from tests.sweeps import swept
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.cli import main

SERVERS = 8


@pytest.fixture(scope="module")
def state_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("shared") / "not" / "made" / "yet"


@pytest.fixture(scope="module")
def servers(state_dir):
    started = together(range(SERVERS), lambda *_: connect(state_dir))
    yield started
    together(started, lambda _, server: server.close())


def together(servers, work):
    start = threading.Barrier(len(servers))

    def run(number):
        start.wait()
        return work(number, servers[number])

    with ThreadPoolExecutor(len(servers)) as pool:
        return list(pool.map(run, range(len(servers))))


def test_servers_that_start_together_on_one_key_agree(servers):
    for round_number in range(3):
        key, messages = f"first-{round_number}", chat("wombat", image=True)
        results = together(servers, lambda _, server, asked=(key, messages): process(server, *asked))
        assert sorted(result["outcome"] for result in results) == ["planned"] + ["replayed"] * (SERVERS - 1)
        assert all(result["messages"] == results[0]["messages"] for result in results)
        assert_whole(servers[0], key, results[0], "wombat")


def test_each_server_keeps_its_own_conversations_which_any_other_can_take_over(servers):
    def work(number, server):
        return [process(server, f"own-{number}", chat(f"secret{number}x", steps)) for steps in (8, 12, 16)]

    for number, results in enumerate(together(servers, work)):
        other, secret = servers[number - 1], f"secret{number}x"
        again = process(other, f"own-{number}", chat(secret, 16))
        assert (again["outcome"], again["messages"]) == ("replayed", results[-1]["messages"])
        for result in results:
            assert_whole(other, f"own-{number}", result, secret)


def test_no_plan_is_lost_when_servers_write_different_histories_under_one_key(servers):
    def work(number, server):
        result = process(server, "contested", chat(f"secret{number}x"))
        assert search(server, "contested", f"secret{number}x")
        return result

    for number, result in enumerate(together(servers, work)):
        again = process(servers[0], "contested", chat(f"secret{number}x"))
        assert (again["outcome"], again["messages"]) == ("replayed", result["messages"])
        assert_whole(servers[0], "contested", result, f"secret{number}x")


def test_no_rejection_goes_uncounted(servers):
    def work(number, server):
        for call in range(3):
            asked = {"sessionKey": "streak", "name": "compress", "arguments": "{", "toolCallId": f"{number}.{call}"}
            assert server.request("kernel/callTool", asked)["isError"]

    together(servers, work)
    feedback = servers[0].request("kernel/rejectionFeedback", {"sessionKey": "streak", "baseText": "no"})
    assert feedback["compressRejects"] == 3 * SERVERS


def test_a_key_that_is_deleted_under_the_others_fails_no_call(servers, state_dir):
    def work(number, server):
        for step in range(12):
            if number < 2:
                delete(server, "doomed")
            else:
                assert process(server, "doomed", chat("wombat", 8 + step % 3 * 4, image=True))["fits"]
                search(server, "doomed", "wombat")

    together(servers, work)
    assert delete(servers[0], "doomed")
    assert_whole(servers[1], "doomed", process(servers[2], "doomed", chat("wombat", image=True)), "wombat")


def test_gc_beside_running_servers(servers, state_dir):
    before = process(servers[0], "collected", chat("wombat", image=True))
    kept = process(servers[0], "kept", chat("numbat", image=True))
    assert main(["gc", "--key", "collected", "--max-size", "0", "--state-dir", str(state_dir)]) == 0
    assert_whole(servers[0], "kept", kept, "numbat")
    after = process(servers[0], "collected", chat("wombat", image=True))
    assert (after["outcome"], after["messages"]) == ("planned", before["messages"])
    assert_whole(servers[1], "collected", after, "wombat")


@pytest.mark.parametrize("conversations", swept([12, 100]))
def test_interleaved_conversations_stay_apart(tmp_path, conversations):
    secrets = {f"chat {number}": f"secret{number}x" for number in range(conversations)}
    with LocalHost(tmp_path) as host:
        for steps in (8, 14):
            sent = {key: host.submit("compact/process", params(key, chat(secrets[key], steps))) for key in secrets}
            results = {key: future.result() for key, future in sent.items()}
            for key, result in results.items():
                assert result["outcome"] == "planned"
                assert set(re.findall(r"secret\d+x", text_of(result["messages"]))) == {secrets[key]}
        host.restart()
        for number, (key, secret) in enumerate(secrets.items()):
            again = process(host, key, chat(secret, 14))
            assert (again["outcome"], again["messages"]) == ("replayed", results[key]["messages"])
            assert_whole(host, key, again, secret)
            assert recall(host, key, search(host, key, f"{secret} step0")[0]["handle"]) == output(secret, 0)
            with pytest.raises(TurnfoldError) as raised:
                recall(host, f"chat {(number + 1) % conversations}", min(handles_in(again)))
            assert raised.value.code == ErrorCode.UNKNOWN_HANDLE
