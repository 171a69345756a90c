from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from tests.hosting import LocalHost
from tests.resilience.chats import chat, delete, process, summarize
from tests.server.stores.filled import Filled
from turnfold_server.service import Service
from turnfold_server.service.accounting import Sawtooth
from turnfold_server.service.activity import Bill
from turnfold_server.stores.sqlite.store import SqliteStore


@pytest.fixture
def store(tmp_path, capsys):
    return Filled(tmp_path / "state é", capsys)


def host_at(store, moment):
    """Its clock stands still, so that midnight cannot part its requests."""
    host = LocalHost(store.state_dir)
    host.service = Service(replace(host.service._resources, clock=moment.timestamp))
    return host


def run_session(store, key, steps, *, at=None, **params):
    """One request for each step. Gives the results."""
    with host_at(store, at or datetime.now()) as host:
        return [process(host, key, chat("wombat", step), **params) for step in range(2, steps + 1)]


def pruned(results):
    return sum(stage["savedTokens"] for each in results if "plan" in each for stage in each["plan"]["stages"])


def tally(store):
    [activity] = SqliteStore(store.state_dir).activities()
    [(_, found)] = activity.tallies
    return found


def test_an_empty_store_is_not_made_by_looking(store):
    status, shown, _ = store.run("stats")
    assert status == 0 and "0 bytes for 0 conversations" in shown
    assert store.json("stats")["byDay"] == [] and not store.state_dir.exists()


def test_it_adds_up_by_day_host_and_project(store):
    now = datetime.now()
    old = run_session(store, "a", 30, at=now - timedelta(days=3), hostName="pi", project="/work/shop")
    new = run_session(store, "b", 20, at=now, hostName="pi", project="/work/\x1b[2Jblog")
    nameless = run_session(store, "c", 12, at=now)
    found = store.json("stats")

    def figures(group):
        return [(each["name"], each["requests"], each["tokensPruned"]) for each in found[group]]

    today, before = (str(now.date() - timedelta(days=days)) for days in (0, 3))
    assert figures("byDay") == [(today, 30, pruned(new + nameless)), (before, 29, pruned(old))]
    assert figures("byHost") == [("pi", 48, pruned(old + new)), (None, 11, pruned(nameless))]
    assert [name for name, *_ in figures("byProject")] == ["/work/shop", "/work/\x1b[2Jblog", None]
    total = found["total"]
    assert total["plans"] == sum("plan" in each for each in old + new + nameless) > 3
    assert total["saving"] == total["baselineCost"] - total["cost"] == sum(each["saving"] for each in found["byDay"])
    assert found["disk"]["bytes"] == sum(each["bytes"] for each in store.json("status")["conversations"])
    assert [each["name"] for each in store.json("stats", "--since", "2d")["byDay"]] == [today]

    shown = store.run("stats")[1]
    assert f"{total['tokensPruned']:,}" in shown and f"{total['saving']:,}" in shown and "\x1b" not in shown
    assert "host's own compaction" in shown and "for 3 conversations" in shown


def test_the_bill_is_what_was_sent_and_a_plan_misses_the_cache(store):
    results = run_session(store, "a", 30)
    bill = tally(store).bill
    assert bill.cached + bill.uncached == sum(each["tokens"]["after"] for each in results)
    grown = results[-1]["tokens"]["before"] - results[0]["tokens"]["before"]
    assert bill.cached > bill.uncached > grown


def test_the_baseline_is_a_host_that_compacts_not_one_that_never_prunes(store):
    results = run_session(store, "a", 60)
    baseline = tally(store).baseline
    assert baseline.output  # its summaries
    sent = baseline.cached + baseline.uncached
    assert sent < sum(each["tokens"]["before"] for each in results) / 3


def test_the_sawtooth_agrees_with_a_host_that_is_simulated_step_by_step():
    host, step = Sawtooth(overhead=10_000, summary=8000, top=180_000), 1000
    size = history = 20_000
    simulated = estimated = Bill()
    for _ in range(2000):
        size, history = size + step, history + step
        if size > host.top:
            size = host.overhead + host.summary + step
            simulated = simulated.plus(Bill(host.top + host.overhead, size - host.overhead, host.summary))
        else:
            simulated = simulated.plus(Bill(size - step, step))
        estimated = estimated.plus(host.request(history, step))
    assert estimated == pytest.approx(simulated, rel=0.01)


def test_nothing_is_saved_where_nothing_was_pruned(store):
    with LocalHost(store.state_dir) as host:
        for steps in range(2, 8):
            process(host, "a", chat("wombat", steps), contextLimit=200_000, providerReportedTokens=500 * steps)
    total = store.json("stats")["total"]
    assert (total["requests"], total["tokensPruned"], total["saving"]) == (6, 0, 0) and total["cost"]


def test_a_retry_a_side_request_and_a_preview_are_no_requests(store):
    with host_at(store, datetime.now()) as host:
        for _ in range(2):
            process(host, "a", chat("wombat"))
        process(host, "a", chat("wombat", 9), ephemeral=True)
        host.process("turns", chat("wombat", 10), 4000, method="compact/plan", sessionKey="a")
    assert tally(store)[:2] == (1, 1)


def test_a_host_that_calls_only_to_compact_pays_for_the_larger_context_that_follows(store):
    def saving(key, **params):
        with LocalHost(store.state_dir) as host:
            process(host, key, chat("wombat", 120), force=True, hostName=key, contextLimit=60_000, **params)
        return next(each for each in store.json("stats")["byHost"] if each["name"] == key)

    deep, shallow = saving("deep", targetRatio=0.05), saving("shallow", pins=list(range(60)))
    assert (deep["requests"], deep["plans"]) == (0, 1) and deep["tokensPruned"] > shallow["tokensPruned"] > 0
    assert deep["saving"] > 0 > shallow["saving"]


def test_lent_summaries_are_billed(store):
    talk = [
        {"role": role, "items": [{"kind": "text", "text": f"{role} {n} says " + f"word{n} " * size}]}
        for n in range(20)
        for role, size in (("user", 5), ("assistant", 400))
    ]
    with LocalHost(store.state_dir, handlers={"host/summarize": summarize}) as host:
        process(host, "a", talk[:-1], contextLimit=8000)
    assert tally(store).bill.output


def test_a_deleted_conversation_takes_its_figures_with_it(store):
    with LocalHost(store.state_dir) as host:
        process(host, "a", chat("wombat"), project="/secret")
        process(host, "a", chat("wombat", 9), project="/secret")
        delete(host, "a")
        process(host, "a", chat("numbat"))
    assert [(each["name"], each["requests"]) for each in store.json("stats")["byProject"]] == [(None, 1)]
    assert store.json("status", "a")["firstPrompt"] == "Look into numbat"
