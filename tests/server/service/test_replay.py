import pytest

from samples import FORMAT_NAMES, Prompt, write
from tests.hosting import KEY
from tests.server.service.talk import chat, files_in, long_history, refusal, shot_steps, tool_steps

WORK = [Prompt("Run the jobs."), *tool_steps(0, 40)]


def replay(host, script, **params):
    source = {} if "snapshot" in params else {"sessionKey": KEY}
    messages = write("anthropic", script)
    return host.request("compact/replay", {"format": "anthropic", "messages": messages, **source, **params})


@pytest.fixture(params=["key", "snapshot"])
def planned(request, host, new_host):
    """Plans a script, and gives the view and a way to replay that plan."""

    def plan(script, **params):
        made = host.process("anthropic", write("anthropic", script), 12_000, returnSnapshot=True, **params)
        assert made["outcome"] == "planned"
        if request.param == "key":
            return made["messages"], lambda script, **params: replay(host, script, **params)
        other = new_host()
        return made["messages"], lambda script, **params: replay(other, script, snapshot=made["snapshot"], **params)

    return plan


def test_a_replay_is_the_planned_view_and_the_new_messages(planned):
    view, again = planned(WORK)
    assert again(WORK)["messages"] == view
    grown = again([*WORK, *tool_steps(40, 42)])
    assert (grown["outcome"], grown["messages"]) == ("replayed", view + write("anthropic", tool_steps(40, 42)))


def test_with_no_plan_it_never_makes_one(host):
    assert replay(host, WORK) == {"outcome": "rejected", "reason": "no-plan", "warnings": []}
    assert "snapshot" not in host.process("anthropic", write("anthropic", WORK), 99_000, returnSnapshot=True)
    assert replay(host, WORK)["reason"] == "no-plan"
    assert not files_in(host.state_dir)


@pytest.mark.parametrize(
    "script", [[Prompt("Run them all."), *WORK[1:]], [*WORK[:5], *WORK[6:]], WORK[:10], []], ids=range(4)
)
def test_a_changed_prefix_is_rejected(planned, script):
    _, again = planned(WORK)
    assert again(script)["reason"] == "prefix-changed"


def test_a_view_past_the_trigger_is_rejected_unless_allowed(planned):
    view, again = planned(WORK)
    grown = [*WORK, *tool_steps(40, 70)]
    assert again(grown)["reason"] == "regrown"
    assert again(grown, allowRegrown=True)["messages"][: len(view)] == view


def test_a_new_attachment_key_is_a_changed_policy(planned):
    script = [Prompt("Look."), *shot_steps(0, 10)]
    view, again = planned(script, attachments={"key": "a"})
    assert again(script)["messages"] == again(script, attachments={"key": "a"})["messages"] == view
    assert again(script, attachments={"key": "b"})["reason"] == "policy-changed"


def test_a_new_pin_on_what_was_pruned_is_a_changed_policy(planned):
    view, again = planned(WORK)
    assert again(WORK, pins=["c1"])["reason"] == "policy-changed"
    assert again(WORK, pins=["c39"])["messages"] == view


def test_bypassing_summaries_rejects_only_a_plan_that_has_them(planned):
    _, again = planned(chat(12))
    assert again(chat(12), bypassSummaries=True)["reason"] == "summaries-bypassed"
    view, again = planned(WORK, stages=["old-tools"])
    assert again(WORK, bypassSummaries=True)["messages"] == view


def test_the_configured_bypass_is_a_replays_default(host):
    host.process("anthropic", write("anthropic", chat(12)), 12_000)
    host.notify("compact/configure", {"sessionKey": KEY, "bypassSummaries": True})
    assert replay(host, chat(12))["reason"] == "summaries-bypassed"
    assert replay(host, chat(12), bypassSummaries=False)["outcome"] == "replayed"


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_snapshot_gives_the_same_view_with_an_empty_state_folder(host, new_host, format_name):
    history = long_history(format_name)
    host.process(format_name, history[:-2], 16_000)
    made = host.process(format_name, history, 16_000, returnSnapshot=True)
    other = new_host()
    again = other.request("compact/replay", {"format": format_name, "messages": history, "snapshot": made["snapshot"]})
    assert (again["messages"], again["origins"]) == (made["messages"], made["origins"])
    assert not list(other.state_dir.iterdir())


def test_a_snapshot_that_is_damaged_or_absent_is_invalid(host):
    snapshot = host.process("anthropic", write("anthropic", WORK), 12_000, returnSnapshot=True)["snapshot"]
    for damaged in ("", "{}", snapshot[:-40], snapshot[:200] + snapshot[204:]):
        error = refusal(replay, host, WORK, snapshot=damaged)
        assert error.code == -32602 and "$.snapshot" in error.message
    error = refusal(replay, host, WORK, sessionKey=None)
    assert error.code == -32602 and "`sessionKey` or `snapshot`" in error.message
