"""Recall, status and deletion."""

import pytest

from samples import Call, Prompt, Step, write
from tests.hosting import KEY
from tests.server.service.talk import files_in, handles_in, long_history, refusal, shot_steps, tool_steps

OUTPUT = "行 😀 line\r\n" * 700
SESSION = {"sessionKey": KEY}


@pytest.fixture
def handle(host):
    script = [Prompt("Go."), Step(calls=[Call("big", "bash", {"command": "dump"}, OUTPUT)]), *tool_steps(0, 20)]
    result = host.process("anthropic", write("anthropic", script), 10_000, stages=["old-tools"])
    return next(handle for handle in handles_in(result["messages"]) if host.recall(handle) == OUTPUT)


def test_recall_pages_by_character(host, handle):
    pages, offset = [], 0
    while offset is not None:
        page = host.request("archive/recall", SESSION | {"handle": handle, "offset": offset, "limit": 1750})
        pages.append(page["text"])
        offset = page.get("nextOffset")
    assert ("".join(pages), [len(page) for page in pages]) == (OUTPUT, [1750] * 4)
    past = host.request("archive/recall", SESSION | {"handle": handle, "offset": len(OUTPUT) + 1})
    assert past == {"text": "", "warnings": []}


def test_a_miss_is_final_and_a_handle_belongs_to_its_conversation(host, handle):
    for missing, key in (("h000000000000000", KEY), ("", KEY), (handle, "other")):
        error = refusal(host.recall, missing, key)
        assert error.code == 1002 and "final" in error.message


def test_status_says_where_the_tokens_are(host):
    nothing = {"exists": False, "plans": 0, "archivedItems": 0, "archivedCharacters": 0, "warnings": []}
    assert host.request("session/status", SESSION) == nothing
    result = host.process("anthropic", long_history(), 20_000, reserveTokens=2000, overheadTokens=1500)
    status = host.request("session/status", SESSION)
    view = status.pop("view")
    assert (status["exists"], status["plans"], status["transcriptPath"]) == (True, 1, result["plan"]["transcriptPath"])
    assert status["archivedCharacters"] > status["archivedItems"] > 0
    assert (view["historyTokens"], view["viewTokens"]) == (result["tokens"]["before"], result["tokens"]["after"])
    assert (view["room"], view["viewMessages"]) == (18_000, len(result["messages"]))
    assert (sum(view["tokensByKind"].values()), view["tokensByKind"]["overhead"]) == (view["viewTokens"], 1500)
    host.restart()
    assert host.request("session/status", SESSION) == status


def test_delete_removes_all_of_one_conversation(host):
    other = host.process("anthropic", long_history(), 16_000, sessionKey="other")
    kept = set(files_in(host.state_dir))
    history = write("anthropic", [Prompt("Look."), *tool_steps(0, 30), *shot_steps(30, 36)])
    made = host.process("anthropic", history, 12_000, attachments={"key": "a"})

    assert host.request("session/delete", SESSION)["deleted"]
    assert set(files_in(host.state_dir)) == kept
    assert not any(b"OUT3X" in path.read_bytes() for path in host.state_dir.rglob("*") if path.is_file())
    assert not host.request("session/status", SESSION)["exists"]
    assert refusal(host.recall, handles_in(made["messages"])[0]).code == 1002
    assert refusal(host.process, "anthropic", [], 12_000, base={"revision": made["revision"], "keep": 1}).code == 1001
    assert not host.request("session/delete", SESSION)["deleted"]
    assert host.process("anthropic", long_history(), 16_000, sessionKey="other")["messages"] == other["messages"]


@pytest.mark.parametrize("key", ["../outside", "a/b\\c:d", "会話 😀", "\0", "k" * 5000])
def test_a_key_is_any_text(new_host, tmp_path, key):
    host = new_host(tmp_path / "state")
    made = host.process("anthropic", write("anthropic", [Prompt("Go."), *tool_steps(0, 20)]), 6000, sessionKey=key)
    assert host.recall(handles_in(made["messages"])[0], key)
    assert [path.name for path in tmp_path.iterdir()] == ["state"]
