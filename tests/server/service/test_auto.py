"""The preset `auto`: the window is a limit, and a plan is made when it pays."""

import pytest

from samples import Prompt, Step, System
from tests.kernel.agent import RULE, Agent, filler
from turnfold_engine.base.models import cache_prices

MILLION = 1_000_000
TARGET = 40_000
USUAL_CACHE, CHEAP_CACHE, DEAR_CACHE = "claude-opus-4-5", "claude-opus-5-5", "gpt-4o"


def agent_of(host, limit=MILLION, key="chat", **params):
    return Agent(host, "openai-chat", limit, key=key, method="compact/process", **params)


def sizes(host, limit, messages=(), **params):
    tokens = host.process("openai-chat", list(messages), limit, ephemeral=True, **params)["tokens"]
    return tokens["trigger"], tokens["target"]


def until_planned(agent, tokens=1500, **params):
    """Every result up to the first plan."""
    results = []
    while not results or results[-1]["outcome"] != "planned":
        assert len(results) < 200, "no plan came"
        results.append(agent.work(1, tokens).turn(**params))
    return results


def planned_at(agent, **details):
    return until_planned(agent, **details)[-1]["tokens"]["before"]


@pytest.mark.parametrize(("limit", "reserve"), [(8000, 0), (64_000, 0), (100_000, 0), (128_000, 32_000)])
def test_it_is_light_in_a_room_of_up_to_a_hundred_thousand(host, limit, reserve):
    auto, light = (agent_of(host, limit, name, preset=name, reserveTokens=reserve) for name in ("auto", "light"))
    results = [until_planned(agent, limit // 12) for agent in (auto, light)]
    assert [each["tokens"] for each in results[0]][:-1] == [each["tokens"] for each in results[1]][:-1]
    assert results[0][-1]["tokens"]["target"] == results[1][-1]["tokens"]["target"]


def test_it_is_the_default(host):
    assert sizes(host, MILLION) == sizes(host, MILLION, preset="auto") != sizes(host, MILLION, preset="light")
    assert sizes(host, MILLION, preset="light") == pytest.approx((850_000, 300_000), rel=0.001)


def test_in_a_larger_room_its_target_is_a_size_over_and_above_the_system_prompt_and_tools(host):
    assert sizes(host, 200_000) == sizes(host, MILLION)
    assert sizes(host, MILLION)[1] == TARGET
    assert sizes(host, MILLION, overheadTokens=25_000)[1] == TARGET + 25_000
    history = agent_of(host).rewind([System(filler(20_000)), Prompt(RULE)]).history
    system = host.process("openai-chat", history[:1], MILLION)["tokens"]["before"]
    assert sizes(host, MILLION, history)[1] == pytest.approx(TARGET + system, abs=10)


def test_a_ratio_of_the_hosts_own_is_a_share_of_the_room_again(host):
    assert sizes(host, MILLION, triggerRatio=0.5, targetRatio=0.2) == (500_000, 200_000)


def test_it_plans_once_carrying_the_excess_has_cost_what_the_rewrite_will(host):
    *waited, planned = until_planned(agent_of(host, model=USUAL_CACHE))
    prices = cache_prices(USUAL_CACHE)
    carried = prices.read * sum(max(0, result["tokens"]["after"] - TARGET) for result in waited)
    assert carried == pytest.approx((prices.write - prices.read) * TARGET, rel=0.15)
    assert planned["tokens"]["before"] < planned["tokens"]["trigger"]
    assert (planned["plan"]["reason"], planned["tokens"]["after"] <= TARGET) == ("trigger", True)


def test_the_cost_is_counted_afresh_after_a_plan_and_a_retry_or_a_restart_adds_none(host):
    agent = agent_of(host, model=USUAL_CACHE)
    until_planned(agent)
    view = agent.view
    agent.restart()
    assert [agent.turn()["outcome"] for _ in range(3)] == ["replayed"] * 3 and agent.view == view
    assert len(until_planned(agent)) > 20


def test_a_model_with_a_cheaper_cache_prunes_later(host):
    dear, usual, cheap = (planned_at(agent_of(host, key=x, model=x)) for x in (DEAR_CACHE, USUAL_CACHE, CHEAP_CACHE))
    assert dear + 5000 < usual < cheap - 5000


def test_it_prefers_the_start_of_a_request_to_the_middle_of_one(host):
    steps = len(until_planned(agent_of(host, key="whole"))) - 4
    agent = agent_of(host).work(steps, 1500)
    assert agent.turn()["outcome"] == "unchanged"
    assert agent.add(Step("Done."), Prompt("Now the docs.")).turn()["outcome"] == "planned"


def test_it_prefers_a_cold_cache_to_a_warm_one(host):
    warm, cold = (planned_at(agent_of(host, key=str(x)), tokens=3000, cacheExpired=x) for x in (False, True))
    assert TARGET < cold < warm - 10_000


@pytest.mark.parametrize(("model", "overhead"), [("claude-haiku-5-5", 30_000), ("claude-sonnet-4-5", 150_000)])
def test_no_request_passes_the_models_price_step(host, model, overhead):
    agent = agent_of(host, model=model, overheadTokens=overhead)
    results = until_planned(agent, 5000) + until_planned(agent, 5000)
    assert max(result["tokens"]["after"] for result in results) < cache_prices(model).step
    assert sizes(host, MILLION, model=USUAL_CACHE, overheadTokens=overhead)[0] > cache_prices(model).step


def test_a_system_prompt_that_is_past_the_price_step_by_itself_does_not_cost_the_history(host):
    stepped, flat = (sizes(host, MILLION, model=x, overheadTokens=120_000) for x in ("claude-haiku-5-5", USUAL_CACHE))
    assert stepped == flat


def test_the_other_presets_ignore_a_price_step(host):
    assert sizes(host, MILLION, model="claude-haiku-5-5", preset="light") == sizes(host, MILLION, preset="light")


@pytest.mark.parametrize("preset", ["auto", "light", "max"])
def test_a_user_can_keep_requests_under_a_size_of_their_own(host, preset):
    agent = agent_of(host, preset=preset, maxRequestTokens=30_000, overheadTokens=5000)
    results = until_planned(agent) + until_planned(agent)
    assert 24_000 < max(result["tokens"]["after"] for result in results) < 30_000
    assert all(result["tokens"]["after"] < 18_000 for result in results if "plan" in result)


def test_the_kernels_thresholds_stay_shares_of_the_window(host):
    agent, results = Agent(host, limit=300_000), []
    while not (results and results[-1]["nudge"]["shouldInject"]):
        results.append(agent.work(1, 6000).turn())
    assert 0.45 * 300_000 <= results[-1]["tokens"]["after"] < 0.48 * 300_000
    assert "planned" not in {result["outcome"] for result in results}


def test_the_kernels_backstop_keeps_to_the_users_own_size(host):
    agent = Agent(host, limit=MILLION, maxRequestTokens=30_000)
    assert max(result["tokens"]["after"] for result in until_planned(agent)) < 30_000


def test_a_larger_window_does_not_keep_more_large_steps(host):
    result = until_planned(agent_of(host), 16_000)[-1]
    assert result["tokens"]["after"] <= result["tokens"]["target"] < TARGET + 20_000


@pytest.mark.parametrize("bypass", [False, True])
@pytest.mark.parametrize("tokens", [900, 2500, 4000])
def test_what_a_plan_chooses_to_keep_is_no_reason_for_the_host_to_compact(host, tokens, bypass):
    agent = agent_of(host, 40_000, bypassSummaries=bypass)
    until_planned(agent, tokens)
    forced = agent.work(6, tokens).turn(force=True)
    assert forced["tokens"]["after"] <= forced["tokens"]["target"] and not forced["needsNativeCompaction"]
