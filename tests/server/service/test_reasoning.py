import pytest

from samples import Prompt, Step, write
from tests.hosting import text_of, warning_codes
from tests.server.service.talk import prose, tool_step

BOUND = {"reasoning": {"bound": True}}
BOTH = {"reasoning": {"bound": True, "required": True}}


def thinking_steps(first, end):
    return [tool_step(n, reasoning=prose(f"THINK{n}X", 30)) for n in range(first, end)]


OPEN_ROUND = [Prompt("Run the jobs."), *thinking_steps(0, 40)]
CLOSED_ROUND = [*OPEN_ROUND, Step("Done.", "THINKDONE"), Prompt("Once more.")]


def process(host, script, limit=12_000, **params):
    return host.process("anthropic", write("anthropic", script), limit, **params)


def thoughts(result):
    blocks = (block for message in result["messages"] for block in message["content"] if isinstance(block, dict))
    return [block["thinking"].split()[0] for block in blocks if block["type"] == "thinking"]


def test_by_default_old_reasoning_goes_and_the_newest_stays(host):
    kept = thoughts(process(host, OPEN_ROUND))
    assert "THINK39X" in kept and "THINK0X" not in kept


@pytest.mark.parametrize("params", [BOUND, {"model": "claude-opus-5-5"}], ids=str)
def test_a_plan_voids_bound_reasoning_and_what_is_thought_afterwards_holds(host, params):
    assert thoughts(process(host, OPEN_ROUND, **params)) == []
    later = process(host, [*OPEN_ROUND, *thinking_steps(40, 42)], **params)
    assert (later["outcome"], thoughts(later)) == ("replayed", ["THINK40X", "THINK41X"])


def test_the_param_overrides_the_hosts_rules_which_override_the_built_in_ones(new_host):
    host = new_host(options={"models": [{"pattern": "opus", "bound": False}, {"pattern": "^own-", "bound": True}]})
    assert thoughts(process(host, OPEN_ROUND, sessionKey="a", model="claude-opus-5-5"))
    assert not thoughts(process(host, OPEN_ROUND, sessionKey="b", model="own-1"))
    assert thoughts(process(host, OPEN_ROUND, sessionKey="c", model="own-1", reasoning={"bound": False}))


def test_a_step_that_stays_keeps_required_reasoning(host):
    steps = [Step(f"Job {n}.", step.reasoning, step.calls) for n, step in enumerate(thinking_steps(0, 40))]
    result = process(host, [Prompt("Run the jobs."), *steps], reasoning={"required": True})
    replies = [message for message in result["messages"] if message["role"] == "assistant"]
    assert result["outcome"] == "planned" and result["fits"]
    assert {reply["content"][0]["type"] for reply in replies} == {"thinking"}


def test_with_both_a_plan_waits_for_the_end_of_the_round_while_the_view_fits(host):
    waiting = process(host, OPEN_ROUND, 30_000, triggerRatio=0.4, **BOTH)
    assert (waiting["outcome"], warning_codes(waiting)) == ("unchanged", ["plan-deferred"])
    made = process(host, CLOSED_ROUND, 30_000, triggerRatio=0.4, **BOTH)
    assert (made["outcome"], made["warnings"], thoughts(made)) == ("planned", [], [])


def test_with_both_a_round_that_cannot_wait_is_pruned_with_a_warning(host):
    result = process(host, OPEN_ROUND, **BOTH)
    assert (result["fits"], warning_codes(result), thoughts(result)) == (True, ["reasoning-stripped"], [])


@pytest.mark.parametrize("limit", [12_000, 99_000], ids=["planned", "unplanned"])
def test_a_new_prefix_key_voids_bound_reasoning_for_good(host, limit):
    process(host, OPEN_ROUND, limit, prefixKey="a", **BOUND)
    script = [*OPEN_ROUND, *thinking_steps(40, 42)]
    assert "THINK41X" in thoughts(process(host, script, limit, prefixKey="a", **BOUND))
    host.restart()
    changed = process(host, script, limit, prefixKey="b", **BOUND)
    assert (changed["plan"]["reason"], thoughts(changed)) == ("policy-changed", [])
    later = process(host, [*script, *thinking_steps(42, 43)], limit, prefixKey="b", **BOUND)
    assert (later["outcome"], thoughts(later)) == ("replayed", ["THINK42X"])


def test_a_new_prefix_key_changes_nothing_where_reasoning_is_not_bound(host):
    made = process(host, OPEN_ROUND, prefixKey="a")
    again = process(host, OPEN_ROUND, prefixKey="b")
    assert (again["outcome"], again["messages"]) == ("replayed", made["messages"])
    assert "THINK39X" in text_of(again["messages"])
