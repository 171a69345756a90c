import pytest

from samples import Prompt
from tests.kernel.agent import Agent, span, violations
from turnfold_engine.model_text.kernel_texts import DEFAULTS
from turnfold_protocol.errors import TurnfoldError

BAD = span("m900", "m901")
STOP, SHORT_STOP = DEFAULTS["stop"], DEFAULTS["stop.short"]


def streak(result):
    return result["state"]["compressRejects"]


def feedback(host, **params):
    result = host.request("kernel/rejectionFeedback", {"baseText": "Bad range."} | params)
    return result["text"], result["compressRejects"]


@pytest.mark.parametrize("through", ["applyCompression", "callTool"])
def test_detail_twice_then_stop_then_only_stop(agent, through):
    results = [agent.apply(BAD) if through == "applyCompression" else agent.tool("compress", BAD) for _ in range(6)]
    detail = results[0]["text"]
    assert "m900" in detail
    assert "STOP" not in detail
    assert [result["text"] for result in results] == [detail, detail, f"{detail}\n{STOP}", *[SHORT_STOP] * 3]
    assert list(map(streak, results)) == [1, 2, 3, 4, 5, 6]


def test_unreadable_arguments_and_an_empty_list_count(agent):
    assert [streak(agent.tool("compress", arguments)) for arguments in ("{", None, {"ranges": []})] == [1, 2, 3]
    assert streak(agent.apply()) == 4


def test_unreadable_arguments_count_with_no_history_held(host):
    assert [streak(Agent(host).tool("compress", "{")) for _ in range(2)] == [1, 2]


def test_a_success_resets_the_streak_and_a_partial_one_leaves_it(agent):
    for _ in range(4):
        agent.apply(BAD)
    partial = agent.compress({"ranges": [span("m2", "m4"), BAD]})
    assert (partial["isError"], streak(partial), streak(agent.turn())) == (False, 4, 4)
    assert "b1" in partial["text"]
    assert "m900 does not exist" in partial["text"]
    assert streak(agent.apply(span("m5", "m8"))) == 0
    assert "m900" in agent.apply(BAD)["text"]


def test_the_streak_outlives_a_restart_a_plan_and_a_new_request(agent):
    for _ in range(3):
        agent.compress(BAD)
        agent.turn()
    agent.restart()
    planned = agent.add(Prompt("Next.")).turn(force=True, contextLimit=16_000)
    assert (planned["outcome"], streak(planned)) == ("planned", 3)
    assert agent.apply(BAD)["text"] == SHORT_STOP


@pytest.mark.parametrize("ids", ["given", "withheld", "other", "all the same"])
def test_a_call_that_ran_here_is_counted_once(host, format_name, ids):
    agent = Agent(host, format_name).work(12)
    agent.turn()
    for expected in range(1, 6):
        call_id = "call_0" if ids == "all the same" else f"c{expected}"
        given = {"withheld": None, "other": f"host-{expected}"}.get(ids, call_id)
        result = agent.tool("compress", BAD, toolCallId=given)
        agent.step("compress", BAD, result["text"], failed=True, call_id=call_id)
        assert (streak(result), streak(agent.turn())) == (expected, expected)


@pytest.mark.parametrize("call_id", [None, "call_0"], ids=["own ids", "one id"])
def test_calls_that_the_host_refused_count_once_and_get_the_same_feedback(host, format_name, call_id):
    agent, detail = Agent(host, format_name).work(12), "Error: `ranges` must be an array."
    agent.turn()
    for expected, shown in enumerate([detail, detail, f"{detail}\n{STOP}", SHORT_STOP, SHORT_STOP], 1):
        view = agent.view
        agent.step("compress", {"ranges": "m2"}, detail, failed=True, call_id=call_id)
        assert streak(agent.turn()) == expected
        assert agent.last_text.endswith(shown)
        assert (detail in agent.last_text) == (expected < 4)
        assert agent.view[: len(view)] == view
        agent.restart()
        assert streak(agent.turn()) == expected
    assert violations(format_name, agent.view) == violations(format_name, agent.history)


def test_a_refusal_under_the_id_of_an_earlier_success_counts_and_stays(agent):
    done = agent.tool("compress", span("m2", "m5"), toolCallId="call_0")
    agent.step("compress", span("m2", "m5"), done["text"], call_id="call_0").turn()
    assert streak(agent.step("compress", {}, "No ranges.", failed=True, call_id="call_0").turn()) == 1
    assert agent.last_text.endswith("No ranges.")


def test_gemini_calls_with_no_id_are_counted(host):
    history = [{"role": "user", "parts": [{"text": "Go."}]}]
    for expected in (1, 2, 3):
        history += [
            {"role": "model", "parts": [{"functionCall": {"name": "compress", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "compress", "response": {"error": "No."}}}]},
        ]
        for _ in range(2):
            assert streak(host.process("gemini", history, 64_000, method="kernel/processTurn")) == expected


def test_a_refusal_is_not_counted_again_after_the_host_has_compacted(agent):
    agent.step("compress", {}, "No ranges.", failed=True).turn()
    assert streak(agent.rewind([Prompt("The host's summary."), agent.script[-1]]).turn()) == 1


def test_other_tools_failures_do_not_count(agent):
    assert streak(agent.step("compress_images", {}, "Error: no such file", failed=True).turn()) == 0
    assert streak(agent.step("turnfold_compress", {}, "Error: no ranges", failed=True).turn()) == 1


def test_a_stop_that_the_host_worded_itself_is_not_doubled(agent):
    agent.apply(BAD), agent.apply(BAD)
    text, _ = feedback(agent.host, state={"compressRejects": 3})
    agent.step("compress", {}, text, failed=True).turn()
    assert agent.seen.count("STOP") == 1


@pytest.mark.parametrize(
    ("rejects", "text"),
    [(0, "Bad range."), (2, "Bad range."), (3, f"Bad range.\n{STOP}"), (4, SHORT_STOP), (40, SHORT_STOP)],
)
def test_feedback_from_a_passed_state_needs_no_conversation(host, rejects, text):
    assert feedback(host, state={"compressRejects": rejects}) == (text, rejects)
    assert list(host.state_dir.iterdir()) == []


def test_feedback_reads_the_stored_streak_and_changes_nothing(agent):
    for _ in range(3):
        agent.apply(BAD)
    agent.restart()
    assert feedback(agent.host, sessionKey=agent.key, state={"compressRejects": 9}) == (SHORT_STOP, 9)
    assert [feedback(agent.host, sessionKey=agent.key) for _ in range(2)] == [(f"Bad range.\n{STOP}", 3)] * 2
    assert feedback(agent.host, sessionKey="unknown") == ("Bad range.", 0)


def test_feedback_needs_a_key_or_a_state(host):
    with pytest.raises(TurnfoldError, match="sessionKey"):
        feedback(host)


def test_the_hosts_streak_wins_in_every_method(agent):
    assert streak(agent.turn(state={"compressRejects": 7})) == 7
    assert streak(agent.apply(BAD, state={"compressRejects": 0})) == 1
    assert agent.tool("compress", BAD, state={"compressRejects": 2})["text"].endswith(STOP)
    assert streak(agent.turn()) == 3
