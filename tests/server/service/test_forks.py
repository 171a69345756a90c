from pathlib import Path

import pytest

from samples import Prompt, Step, write
from tests.hosting import KEY, text_of, warning_codes
from tests.server.service.talk import (
    Summariser,
    chat,
    files_in,
    handles_in,
    links_in,
    params_of,
    shot,
    shot_steps,
    tool_steps,
)

WORK = [Prompt("Look, then run the jobs."), *shot_steps(0, 5), *tool_steps(5, 40)]


def process(host, key, script=WORK, **params):
    attachments = {"key": "a", "keepRecentImages": 0}
    return host.process(
        "anthropic", write("anthropic", script), 16_000, sessionKey=key, attachments=attachments, **params
    )


def delete(host, key):
    assert host.request("session/delete", {"sessionKey": key})["deleted"]


def assert_recallable(host, key, view):
    assert handles_in(view) and all(host.recall(handle, key) for handle in handles_in(view))


def assert_nothing_is_lost(host, key, parent):
    host.restart()
    view = process(host, key)["messages"]
    assert view == parent["messages"]
    assert [Path(link).read_bytes() for link in links_in(view)] == [shot(n).data for n in range(5)]
    assert "OUT5X" in Path(parent["plan"]["transcriptPath"]).read_text(encoding="utf-8")
    assert_recallable(host, key, view)


def test_a_fork_starts_with_its_parents_view_and_leaves_it_alone(host):
    parent = process(host, KEY)
    status = host.request("session/status", {"sessionKey": KEY})
    fork = process(host, "fork", forkOf=KEY)
    assert (fork["outcome"], fork["messages"]) == ("replayed", parent["messages"])

    grown = process(host, "fork", [*WORK, *tool_steps(40, 80)], forkOf=KEY)
    transcript = Path(grown["plan"]["transcriptPath"]).read_text(encoding="utf-8")
    assert "OUT5X" in transcript and "OUT79X" in transcript
    assert "OUT79X" not in Path(parent["plan"]["transcriptPath"]).read_text(encoding="utf-8")
    assert host.request("session/status", {"sessionKey": KEY}) == status
    delete(host, "fork")
    assert_nothing_is_lost(host, KEY, parent)


def test_forks_outlive_their_parent_and_its_files_go_with_the_last(host):
    parent = process(host, KEY)
    process(host, "fork", forkOf=KEY)
    process(host, "fork of fork", forkOf="fork")
    delete(host, KEY)
    assert_nothing_is_lost(host, "fork", parent)
    delete(host, "fork")
    assert_nothing_is_lost(host, "fork of fork", parent)
    delete(host, "fork of fork")
    assert not [path for path in files_in(host.state_dir) if path.suffix in (".png", ".md")]


def test_a_side_request_can_borrow_another_keys_plan(host):
    parent = process(host, KEY)
    side = process(host, "side", forkOf=KEY, ephemeral=True)
    assert side["messages"] == parent["messages"]
    assert_recallable(host, "side", side["messages"])
    assert host.request("session/status", {"sessionKey": "side"})["plans"] == 0


def test_a_fork_never_takes_over_what_its_parent_does_later(host):
    assert process(host, "fork", WORK[:12], forkOf=KEY)["outcome"] == "unchanged"
    process(host, KEY)
    assert process(host, "fork", WORK[:13], forkOf=KEY)["outcome"] == "unchanged"


@pytest.mark.parametrize("parent", ["unknown", "fork"])
def test_a_fork_of_nothing_starts_afresh(host, parent):
    assert process(host, "fork", forkOf=parent)["outcome"] == "planned"


def test_a_fork_does_not_pay_for_its_parents_summaries(new_host):
    model = Summariser()
    host = new_host(handlers=model.handlers)
    process(host, KEY, chat(16), ephemeral=True)
    paid = len(model.jobs)
    assert "WRITTEN" in text_of(process(host, "fork", chat(16), forkOf=KEY)["messages"])
    assert len(model.jobs) == paid


def test_a_parent_that_is_deleted_while_its_fork_waits_leaves_no_dead_handle(new_host):
    model = Summariser(held=True)
    host = new_host(handlers=model.handlers)
    process(host, KEY, chat(16), summariesAllowed=False)
    call = host.submit("compact/process", params_of(write("anthropic", chat(32)), 16_000, sessionKey="b", forkOf=KEY))
    model.wait_for(1)
    delete(host, KEY)
    model.gate.set()
    assert_recallable(host, "b", call.result()["messages"])


def test_a_deletion_says_when_files_stay_for_a_fork(host):
    process(host, KEY)
    process(host, "fork", forkOf=KEY)
    assert warning_codes(host.request("session/delete", {"sessionKey": KEY})) == ["kept-for-fork"]
    assert warning_codes(host.request("session/delete", {"sessionKey": "fork"})) == []


def test_reasoning_that_a_fork_loses_before_its_first_plan_is_in_its_own_transcript(host):
    settings = {"reasoning": {"bound": True}, "forkOf": KEY}
    parent = process(host, KEY, reasoning={"bound": True}, prefixKey="a")
    later = [*WORK, Step("Done.", reasoning="Only the fork thought this."), Prompt("Go on")]
    process(host, "fork", later, prefixKey="a", **settings)
    assert "the fork thought" not in text_of(process(host, "fork", later, prefixKey="b", **settings)["messages"])
    path = host.request("session/status", {"sessionKey": "fork"})["transcriptPath"]
    assert "the fork thought" in Path(path).read_text(encoding="utf-8")
    assert "the fork thought" not in Path(parent["plan"]["transcriptPath"]).read_text(encoding="utf-8")
