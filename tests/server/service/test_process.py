from pathlib import Path

import pytest

from samples import FORMAT_NAMES, Prompt, Step, requests, story, write
from tests.hosting import KEY, text_of, warning_codes
from tests.server.service.talk import (
    chat,
    files_in,
    handles_in,
    long_history,
    params_of,
    prose,
    refusal,
    tool_step,
    tool_steps,
)

WORK = [Prompt("Run the jobs."), *tool_steps(0, 40)]


def test_below_the_trigger_the_view_is_the_history_and_nothing_is_written(host):
    history = long_history()
    result = host.process("anthropic", history, 200_000)
    assert (result["outcome"], result["messages"]) == ("unchanged", history)
    assert result["origins"] == list(range(len(history)))
    assert result["tokens"]["before"] == result["tokens"]["after"]
    assert (result["fits"], result["needsNativeCompaction"], result["warnings"]) == (True, False, [])
    assert "plan" not in result
    assert not files_in(host.state_dir)


def test_an_empty_history_is_served(host):
    result = host.process("anthropic", [], 1000, force=True)
    assert (result["outcome"], result["messages"], result["fits"]) == ("unchanged", [], True)


def test_a_plan_reaches_the_target_and_accounts_for_its_saving(host):
    history = write("anthropic", WORK)
    result = host.process("anthropic", history, 12_000)
    tokens, plan = result["tokens"], result["plan"]
    assert (result["outcome"], plan["reason"]) == ("planned", "trigger")
    assert tokens["after"] <= tokens["target"] < tokens["trigger"] <= tokens["before"]
    saved = sum(stage["savedTokens"] for stage in plan["stages"])
    assert saved == pytest.approx(tokens["before"] - tokens["after"], abs=100)  # the citation belongs to no stage
    first, tail = plan["firstChangedIndex"], plan["rawTailIndex"]
    assert result["messages"][:first] == history[:first] and result["messages"][first] != history[first]
    assert result["messages"][tail - len(history) :] == history[tail:]


def test_the_view_cites_a_transcript_once_and_it_has_each_message_once(host):
    for history in requests("anthropic", [Prompt("Run the jobs."), *tool_steps(0, 60)]):
        if (result := host.process("anthropic", history, 8000))["outcome"] == "planned":
            path, steps = result["plan"]["transcriptPath"], len(history) // 2
    assert text_of(result["messages"]).count(text_of(path).strip('"')) == 1
    transcript = Path(path).read_text(encoding="utf-8")
    assert steps > 40
    assert [transcript.count(prose(f"OUT{n}X", 300)) for n in range(steps)] == [1] * steps


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_origins_name_the_messages_that_are_untouched(host, format_name):
    history = long_history(format_name)
    result = host.process(format_name, history, 16_000)
    assert None in result["origins"] and result["origins"][-1] == len(history) - 1
    for message, origin in zip(result["messages"], result["origins"], strict=True):
        assert message not in history if origin is None else message == history[origin]


def test_deltas_add_up_to_the_views_that_whole_histories_get(new_host):
    by_delta = new_host()
    whole = new_host(by_delta.state_dir)
    result = by_delta.process("anthropic", [], 12_000)
    view, origins, sent, outcomes = [], [], 0, set()
    for history in requests("anthropic", story(2, 30)):
        base = {"revision": result["revision"], "keep": sent}
        result = by_delta.process("anthropic", history[sent:], 12_000, base=base)
        delta = result["delta"]
        assert "messages" not in result and "origins" not in result
        if result["outcome"] != "planned":
            assert (delta["keep"], delta["messages"]) == (len(view), history[sent:])
        view, origins = view[: delta["keep"]] + delta["messages"], origins[: delta["keep"]] + delta["origins"]
        expected = whole.process("anthropic", history, 12_000)
        assert (view, origins) == (expected["messages"], expected["origins"])
        sent = len(history)
        outcomes.add(result["outcome"])
    assert outcomes == {"unchanged", "planned", "replayed"}


def test_a_base_can_cut_the_history_and_be_used_twice(host):
    history = write("anthropic", chat(2, words=5))
    base = {"revision": host.process("anthropic", history, 9000)["revision"], "keep": 2}
    for text in ("One way", "Another way"):
        message = {"role": "user", "content": text}
        delta = host.process("anthropic", [message], 9000, base=base)["delta"]
        assert delta == {"keep": 2, "messages": [message], "origins": [2]}


def test_a_base_that_is_not_held_is_error_1001_and_the_whole_history_mends_it(host):
    history = write("anthropic", WORK)
    first = host.process("anthropic", history, 12_000)
    base = {"revision": first["revision"], "keep": len(history)}
    assert refusal(host.process, "anthropic", [], 12_000, base=base, sessionKey="other").code == 1001
    host.restart()
    assert refusal(host.process, "anthropic", [], 12_000, base=base).code == 1001
    again = host.process("anthropic", history, 12_000)
    assert (again["outcome"], again["messages"], again["revision"]) == ("replayed", first["messages"], base["revision"])


def test_a_base_cannot_keep_more_than_it_has(host):
    base = {"revision": host.process("anthropic", write("anthropic", chat(1)), 9000)["revision"], "keep": 4}
    error = refusal(host.process, "anthropic", [], 9000, base=base)
    assert error.code == -32602 and "base.keep" in error.message


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"contextLimit": 0}, "contextLimit"),
        ({"reserveTokens": 9000}, "reserveTokens"),
        ({"format": "claude"}, "format"),
        ({"sessionKey": ""}, "sessionKey"),
        ({"preset": "heavy"}, "preset"),
        ({"triggerRatio": 0.5, "targetRatio": 0.6}, "targetRatio"),
        ({"stages": ["old-tools", "magic"]}, "stages[1]"),
        ({"pins": [{}]}, "pins[0]"),
        ({"attachments": {}}, "attachments"),
        ({"messages": [{"role": "user", "content": "Hi"}, {"role": "robot", "content": "Hi"}]}, "messages[1]"),
        ({"messages": ["Hi"]}, "messages[0]"),
    ],
)
@pytest.mark.parametrize("method", ["compact/process", "compact/plan"])
def test_a_bad_param_is_named_and_changes_nothing(host, method, params, field):
    error = refusal(host.request, method, params_of(write("anthropic", WORK), 9000) | params)
    assert error.code == -32602 and f"$.{field}" in error.message
    assert not host.request("session/status", {"sessionKey": KEY})["exists"]


def test_reserve_comes_off_the_room_and_overhead_counts_in_the_view(host):
    history = write("anthropic", chat(1))
    plain = host.process("anthropic", history, 100_000)["tokens"]
    tokens = host.process("anthropic", history, 120_000, reserveTokens=20_000, overheadTokens=5000)["tokens"]
    assert (tokens["trigger"], tokens["target"]) == (plain["trigger"], plain["target"])
    assert tokens["after"] == plain["after"] + 5000


def test_force_plans_below_the_trigger_and_only_once(host):
    history = write("anthropic", WORK)
    assert host.process("anthropic", history, 20_000)["outcome"] == "unchanged"
    forced = host.process("anthropic", history, 20_000, force=True)
    assert (forced["plan"]["reason"], forced["needsNativeCompaction"]) == ("forced", False)
    again = host.process("anthropic", history, 20_000, force=True)
    assert (again["outcome"], again["messages"]) == ("replayed", forced["messages"])


def test_an_expired_cache_brings_a_plan_forward_only_from_halfway_to_the_trigger(host):
    history = write("anthropic", WORK)
    size = host.process("anthropic", history, 10**6)["tokens"]["before"]
    far, near = int(size / 0.5), int(size / 0.65)
    assert host.process("anthropic", history, far, cacheExpired=True)["outcome"] == "unchanged"
    assert host.process("anthropic", history, near)["outcome"] == "unchanged"
    early = host.process("anthropic", history, near, cacheExpired=True)
    assert (early["plan"]["reason"], early["needsNativeCompaction"]) == ("cache-expired", False)
    again = host.process("anthropic", history, near, cacheExpired=True)
    assert (again["outcome"], again["messages"]) == ("replayed", early["messages"])
    turn = host.process("anthropic", history, near, method="kernel/processTurn", sessionKey="own", cacheExpired=True)
    assert "plan" not in turn


def test_a_forced_plan_that_ends_above_its_target_asks_for_the_hosts_compactor(host):
    history = write("anthropic", chat(12))
    assert not host.process("anthropic", history, 20_000, bypassSummaries=True)["needsNativeCompaction"]
    forced = host.process("anthropic", history, 20_000, bypassSummaries=True, force=True)
    assert (forced["fits"], forced["needsNativeCompaction"]) == (True, True)
    assert not host.process("anthropic", history, 20_000, force=True)["needsNativeCompaction"]


def test_a_view_that_cannot_fit_says_so_with_the_numbers(host):
    history = write("anthropic", [Prompt(prose("Read", 3000))])
    result = host.process("anthropic", history, 2000)
    assert (result["fits"], result["needsNativeCompaction"], result["messages"]) == (False, True, history)
    assert warning_codes(result) == ["does-not-fit"]
    assert f"{result['tokens']['after']} tokens" in result["warnings"][0]["message"]


def test_a_side_request_is_pruned_and_recallable_but_leaves_the_record_alone(host):
    main, side = write("anthropic", WORK), write("anthropic", [Prompt("Give it a title."), *tool_steps(100, 140)])
    before = host.process("anthropic", main, 12_000)
    pruned = host.process("anthropic", side, 12_000, ephemeral=True, providerReportedTokens=50_000)
    assert pruned["outcome"] == "planned"
    status = host.request("session/status", {"sessionKey": KEY})
    assert (status["plans"], status["view"]["revision"], "calibration" in status) == (1, before["revision"], False)
    host.restart()
    assert any("OUT100X" in host.recall(handle) for handle in handles_in(pruned["messages"]))
    after = host.process("anthropic", main, 12_000)
    assert (after["outcome"], after["messages"]) == ("replayed", before["messages"])


def test_a_growing_side_request_is_transcribed_once(host):
    for steps in (38, 39, 40):
        result = host.process("anthropic", write("anthropic", WORK[: steps + 1]), 12_000, ephemeral=True)
    transcript = Path(result["plan"]["transcriptPath"]).read_text(encoding="utf-8")
    assert (transcript.count("OUT0X"), transcript.count("OUT39X")) == (1, 1)


def test_a_rewind_gets_the_view_that_it_had_and_destroys_nothing(host):
    histories = list(requests("anthropic", [Prompt("Run the jobs."), *tool_steps(0, 60)]))
    results = [host.process("anthropic", history, 8000) for history in histories]
    first, second, *_ = (at for at, result in enumerate(results) if result["outcome"] == "planned")
    for at in (second - 1, first, len(histories) - 1):
        again = host.process("anthropic", histories[at], 8000)
        assert (again["outcome"], again["messages"]) == ("replayed", results[at]["messages"])


@pytest.mark.parametrize("was_planned_then", [True, False])
def test_an_edit_keeps_the_pruning_before_it_and_the_old_branch_keeps_its_plan(host, was_planned_then):
    script = [*WORK, Step("Done."), Prompt("Once more."), tool_step(50)]
    if was_planned_then:
        host.process("anthropic", write("anthropic", script[:-1]), 12_000)
    old = host.process("anthropic", write("anthropic", script), 12_000)
    edited = write("anthropic", [*script[:-2], Prompt("No, stop.")])
    new = host.process("anthropic", edited, 12_000)
    if was_planned_then:
        assert (new["outcome"], new["messages"]) == ("replayed", [*old["messages"][:-3], edited[-1]])
    else:
        fresh = host.process("anthropic", edited, 12_000, sessionKey="fresh")
        assert (new["outcome"], new["origins"]) == ("planned", fresh["origins"])
    assert host.process("anthropic", write("anthropic", script), 12_000)["messages"] == old["messages"]


def test_calls_on_one_key_run_in_the_order_sent(host):
    history = write("anthropic", WORK)
    calls = [host.submit("compact/process", params_of(history, 12_000)) for _ in range(3)]
    deletion = host.submit("session/delete", {"sessionKey": KEY})
    calls.append(host.submit("compact/process", params_of(history, 12_000)))
    assert [call.result()["outcome"] for call in calls] == ["planned", "replayed", "replayed", "planned"]
    assert deletion.result()["deleted"]


def test_overhead_beyond_the_room_is_named(host):
    result = host.process("anthropic", write("anthropic", [Prompt("Hello")]), 10_000, overheadTokens=20_000)
    assert "20000 of them overhead; the room is 10000, of which 10000 can" in result["warnings"][0]["message"]
