import sys

import pytest

from tests.hosting import LocalHost
from tests.resilience.chats import chat, output, params
from tests.server.stores.filled import Filled


@pytest.fixture
def store(tmp_path, capsys):
    return Filled(tmp_path / "state é", capsys)


def handle_of(store, query):
    return store.json("search", "chat", query)["hits"][0]["handle"]


def test_the_original_is_printed_exactly_and_can_be_paged(store):
    store.add("chat")
    handle, original = handle_of(store, "wombat step1 line"), output("wombat", 1)
    assert store.run("recall", "chat", handle) == (0, original, "")
    paged = store.run("recall", "chat", handle, "--offset", "10", "--limit", "1k")
    assert paged == (0, original[10:1010], "turnfold: there is more, from --offset 1010\n")


def test_a_terminal_is_sent_no_escape_sequence(store, monkeypatch):
    store.add("chat", "\x1b[2Jwombat")
    handle = handle_of(store, "wombat step1 line")
    assert store.run("recall", "chat", handle)[1].startswith("\x1b[2Jwombat")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert store.run("recall", "chat", handle)[1].startswith("\\x1b[2Jwombat")


def test_a_block(store):
    with LocalHost(store.state_dir) as host:
        host.request("kernel/processTurn", params("chat", chat("wombat", 30), contextLimit=100_000))
        wanted = {
            "startRef": "m4",
            "endRef": "m12",
            "summary": "Ran make several times, and learnt nothing new from it.",
        }
        assert host.request("kernel/applyCompression", {"sessionKey": "chat", "ranges": [wanted]})["blocksCreated"]
    assert output("wombat", 4) in store.run("recall", "chat", "b1")[1]


def test_a_miss_says_whether_the_key_or_the_handle_is_wrong(store):
    store.add("chat")
    assert store.run("recall", "chat", "h0")[0] == 1
    assert "has no handle 'h0'" in store.run("recall", "chat", "h0")[2]
    assert "There is no conversation 'chap'" in store.run("recall", "chap", "h0")[2]
