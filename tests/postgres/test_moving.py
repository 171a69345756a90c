"""Conversations go from one kind of store to the other."""

from tests.hosting import text_of
from tests.kernel.agent import Agent, summarised
from tests.resilience.chats import chat, handles_in, process, recall, search
from turnfold_server.cli import main


def test_from_sqlite_and_back(new_host, url, tmp_path):
    local, shared, again = new_host(store="sqlite"), new_host(), new_host(store="sqlite")
    history = chat("wombat", image=True)
    first, agent = process(local, "plain", history), Agent(local)
    assert agent.apply(summarised(agent.until_nudged()["nudge"]["ranges"][0]))["blockIds"] == ["b1"]
    agent.turn()

    def seen_by(host):
        handles = sorted(handles_in(first))
        return (
            process(host, "plain", history)["messages"],
            host.process("turns", agent.history, agent.limit, method="kernel/processTurn")["messages"],
            [recall(host, "plain", handle) for handle in handles],
            recall(host, "chat", "b1"),
            search(host, "plain", "wombat"),
        )

    file, expected = str(tmp_path / "moved.jsonl"), seen_by(local)
    assert (
        main(["export", "--state-dir", str(local.state_dir), "-o", file]) == main(["import", file, "--store", url]) == 0
    )
    assert seen_by(shared) == expected
    assert (
        main(["export", "--store", url, "-o", file]) == main(["import", file, "--state-dir", str(again.state_dir)]) == 0
    )
    assert seen_by(again) == expected

    # The next plan drops the old transcript, and a new attachment key drops the old links.
    assert "transcript.md" not in text_of(process(shared, "plain", chat("wombat", 20, image=True))["messages"])
    renewed = process(
        shared, "plain", chat("wombat", 20, image=True), attachments={"key": "new", "keepRecentImages": 0}
    )
    assert str(local.state_dir) not in text_of(renewed["messages"])
