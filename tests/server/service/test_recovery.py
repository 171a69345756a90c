"""A view names only the ways back that the agent has."""

import re
import shlex
from pathlib import Path

import pytest

from samples import Prompt, Step, story, write
from tests.hosting import LocalHost, text_of
from tests.resilience.chats import handles_in
from tests.server.service.talk import links_in, shot_steps

MESSAGES = write("anthropic", story(2, 40, prompts_every=4, images=True))


def served(recovery, state_dir, method="compact/process", **params):
    with LocalHost(state_dir, options={"recovery": recovery}) as host:
        return host.process("anthropic", MESSAGES, 16_000, method=method, attachments={"key": "k"}, **params)


@pytest.mark.parametrize("method", ["compact/process", "compact/handover"])
def test_an_agent_with_no_tool_is_never_told_to_recall(tmp_path, method):
    result = served({"tool": False}, tmp_path, method)
    text = text_of(result.get("messages") or result["summary"])
    assert re.search(r"id h\d{15}", text) and "search that file" in text
    assert not re.search(r"recall", text)


def test_every_handle_can_be_found_in_the_transcript(tmp_path):
    result = served({"tool": False}, tmp_path)
    transcript = Path(result["plan"]["transcriptPath"]).read_text()
    assert handles_in(result) and all(f"({handle})" in transcript for handle in handles_in(result))


def test_an_agent_that_reads_no_files_is_shown_no_path(tmp_path):
    result = served({"files": False}, tmp_path)
    assert result["outcome"] == "planned" and str(tmp_path) not in text_of(result)
    assert not list(tmp_path.rglob("*.md"))


@pytest.mark.parametrize("key", ["it's $(a key)", "-k"])
def test_the_command_has_the_key_as_one_word(tmp_path, key):
    result = served({"tool": False, "files": False, "command": "tf get"}, tmp_path, sessionKey=key)
    texts = [
        block.get("text") or str(block.get("content"))
        for each in result["messages"]
        for block in each["content"]
        if isinstance(block, dict)
    ]
    [command] = re.findall(r"behind an id: (.*) ID]", "\n".join(texts))
    assert [word for word in shlex.split(command) if word != "--"] == ["tf", "get", key]


def test_a_stored_plan_follows_a_change_of_the_setting(tmp_path):
    before = served({}, tmp_path)
    after = served({"tool": False}, tmp_path)
    assert "recall h" in text_of(before["messages"]) and "recall" not in text_of(after["messages"])
    assert (after["plan"]["reason"], handles_in(after)) == ("policy-changed", handles_in(before))
    assert str(tmp_path) not in text_of(served({"files": False}, tmp_path)["messages"])


@pytest.mark.parametrize(("server", "call"), [(True, False), (False, True)])
def test_a_calls_own_recovery_decides_whether_attachments_become_links(tmp_path, server, call):
    history = write("anthropic", [Prompt("Look."), *shot_steps(0, 10), Step("Seen."), Prompt("And?")])
    with LocalHost(tmp_path, options={"recovery": {"files": server}}) as host:
        for method in ("compact/plan", "compact/process", "kernel/processTurn"):
            params = {"method": method, "sessionKey": method, "attachments": {"key": "k"}, "recovery": {"files": call}}
            result = host.process("anthropic", history, 12_000, **params)
            assert (result["outcome"], result["warnings"]) == ("planned", [])
            assert bool(links_in(result["messages"])) == (str(tmp_path) in text_of(result["messages"])) == call
    assert bool(list(tmp_path.rglob("*.png"))) == call
