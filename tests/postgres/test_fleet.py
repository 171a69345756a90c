"""Several servers, each with a disk of its own, behind a load balancer."""

import base64
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from random import Random

import pytest

from samples import requests, story, write
from tests.hosting import text_of
from tests.kernel.agent import Agent, span
from tests.resilience.chats import PICTURE, chat, handles_in, links_in, params, process, recall, summarize
from tests.server.service import talk
from tests.server.service.talk import HANG_SECONDS, Summariser, params_of
from turnfold import Client, Connection, ErrorCode, ServerUnavailableError, TurnfoldError
from turnfold_server.cli import main
from turnfold_server.stores.postgres.database import Connection as DatabaseConnection

KERNEL = {"minCompressRange": 500, "protectRecentTokens": 500, "protectRecentMessages": 2}


def spawn(url, disk, namespace="default", summarize=summarize):
    options = {"store": url, "namespace": namespace, "stateDir": str(disk), "tokenizer": "estimate"}
    return Connection(options=options, handlers={"host/summarize": summarize})


def converse(pick, format_name, method):
    """Gives every view. `pick` chooses the server for each call, a tool's too."""
    views, feedback = [], {}
    fixed = {"sessionKey": "chat", "format": format_name, "contextLimit": 24_000}
    fixed["attachments"] = {"key": "k", "keepRecentImages": 0}
    for history in requests(format_name, story(3, 110, prompts_every=6, images=True)):
        asked = fixed | {"messages": history} | ({"kernel": KERNEL} if method == "kernel/processTurn" else {})
        result = pick().request(method, asked | feedback)
        views.append(result["messages"])
        feedback = {
            "reportedFor": result["revision"],
            "providerReportedTokens": len(text_of(views[-1])) // 100 + result["tokens"]["after"],
        }
        if "nudge" in result and result["nudge"]["ranges"] and len(views) % 25 == 0:
            offer = result["nudge"]["ranges"][0]
            compress(
                pick(), asked, {"sessionKey": "chat", "ranges": [span(offer["startRef"], offer["endRef"])]}, result
            )
    return views


def compress(server, turn, wanted, seen):
    """A server that does not hold the model's view is sent the history first."""
    wanted = wanted | {"revision": seen["revision"]}
    try:
        done = server.request("kernel/applyCompression", wanted)
    except TurnfoldError as error:
        assert error.code == ErrorCode.HISTORY_NOT_HELD
        assert server.request("kernel/processTurn", turn)["messages"] == seen["messages"]
        done = server.request("kernel/applyCompression", wanted)
    assert done["blocksCreated"]


@pytest.mark.parametrize(
    ("format_name", "method"), [("anthropic", "compact/process"), ("openai-responses", "kernel/processTurn")]
)
def test_three_servers_give_the_views_of_one(url, tmp_path, format_name, method):
    paid, random = Counter(), Random(1)

    def paying(namespace):
        return lambda job: paid.update([namespace]) or summarize(job)

    with ExitStack() as stack:
        names = ["alone", "fleet", "fleet", "fleet"]
        alone, *fleet = (
            stack.enter_context(spawn(url, tmp_path / str(n), name, paying(name))) for n, name in enumerate(names)
        )
        expected = converse(lambda: alone, format_name, method)
        views = converse(lambda: random.choice(fleet), format_name, method)
        assert [at for at, view in enumerate(views) if view != expected[at]] == []
        handles = handles_in({"messages": views})
        for handle in handles:
            assert {recall(server, "chat", handle) for server in fleet} == {recall(alone, "chat", handle)}
    rewrites = sum(later[: len(view)] != view for view, later in pairwise(views))
    print(f"{len(views)} requests, {rewrites} rewrites, {len(handles)} handles, summaries paid for: {dict(paid)}")
    assert rewrites and handles and paid["fleet"] == paid["alone"]
    assert str(tmp_path) not in text_of(views) and not list(tmp_path.iterdir())


@pytest.mark.parametrize("has_older_history", [False, True])
def test_a_tool_call_for_another_servers_view_asks_for_the_history(url, sql, has_older_history):
    agent = Agent(None)
    with Client(store=url, tokenizer="estimate") as first, Client(store=url, tokenizer="estimate") as second:
        there, here = (client.session("chat", format="turns", context_limit=64_000) for client in (first, second))
        if has_older_history:
            here.process_turn(agent.work(8).history)
        earlier = there.process_turn(agent.work(20).history)
        usage = {"reported_for": earlier.revision, "provider_reported_tokens": earlier.tokens.after + 3000}
        view = there.process_turn(agent.work(5).history, **usage)
        compress = partial(here.call_tool, "compress", {"ranges": [span("m2", "m15")]}, revision=view.revision)

        version = sql("SELECT version FROM turnfold_conversations")
        assert talk.refusal(compress).code == ErrorCode.HISTORY_NOT_HELD
        assert sql("SELECT version FROM turnfold_conversations") == version
        assert here.process_turn(agent.history).messages == view.messages
        assert not compress().is_error
        assert there.process_turn(agent.work(1).history).tokens.after < view.tokens.after


def test_an_attachment_is_cited_by_a_handle_that_any_server_recalls(new_host):
    first, second = new_host(), new_host()
    result = process(first, "chat", chat("wombat", image=True))
    [handle] = map(str, links_in(result))
    process(second, "fork", chat("wombat", image=True), forkOf="chat")
    for key in ("chat", "fork"):
        heading, _, data = recall(second, key, handle).partition(",")
        assert (heading, base64.b64decode(data)) == ("data:image/png;base64", PICTURE.data)
    assert result["warnings"] == [] and "transcript" not in text_of(result["messages"])


def test_a_replayed_step_is_one_query_and_usage_adds_one(new_host, monkeypatch):
    planner, newcomer, queries = new_host(), new_host(), []
    process(planner, "chat", chat("wombat", 40), contextLimit=12_000)
    process(newcomer, "other", chat("wombat"))
    wait = DatabaseConnection.wait
    monkeypatch.setattr(DatabaseConnection, "wait", lambda *args: queries.append(1) or wait(*args))
    for host in (planner, newcomer):
        queries.clear()
        result = process(host, "chat", chat("wombat", 41), contextLimit=12_000)
        assert handles_in(result) and len(queries) == 1
    queries.clear()
    usage = {"reportedFor": result["revision"], "providerReportedTokens": result["tokens"]["after"] + 50}
    process(planner, "chat", chat("wombat", 42), contextLimit=12_000, **usage)
    assert len(queries) == 2


def wanting_summaries():
    return params_of(write("anthropic", talk.chat(16)), 16_000, stages=["assistant-runs"])


def test_servers_that_need_a_summary_at_once_pay_once(new_host, sql):
    model = Summariser(held=True)
    calls = [new_host(model.handlers).submit("compact/process", wanting_summaries()) for _ in range(3)]
    model.wait_for(1)
    time.sleep(1)  # Time for the other servers to ask too, if they would.
    model.gate.set()
    first, *others = (call.result(HANG_SECONDS) for call in calls)
    assert set(Counter(job["key"] for job in model.jobs).values()) == {1}
    assert "WRITTEN" in text_of(first["messages"])
    assert all(other["messages"] == first["messages"] and not other["warnings"] for other in others)
    assert sql("SELECT * FROM turnfold_claims") == []


def test_the_claim_of_a_killed_server_lapses(url, new_host, sql, tmp_path):
    asked, ended = threading.Event(), threading.Event()
    with spawn(url, tmp_path, summarize=lambda job: asked.set() or ended.wait(HANG_SECONDS)) as doomed:
        doomed.submit("compact/process", wanting_summaries())
        assert asked.wait(HANG_SECONDS)
        doomed.process.kill()
        ended.set()
    assert sql("UPDATE turnfold_claims SET expires = now() + interval '1 second' RETURNING 1")
    result = new_host(Summariser().handlers).request("compact/process", wanting_summaries())
    assert "WRITTEN" in text_of(result["messages"]) and not result["warnings"]


def test_eight_servers_lose_and_cross_nothing_through_kills_and_restarts(url, postgres, tmp_path, capfd):
    keys, random, events = [f"talk{number:03}x" for number in range(200)], Random(1), Counter()
    servers = [spawn(url, tmp_path / str(number)) for number in range(8)]
    answered = {key: [] for key in keys}

    def agent(key):
        routing = Random(key)
        for steps in (8, 14, 20, 26):
            asked = params(key, chat(key, steps))
            for _ in range(1000):
                try:
                    answered[key].append((asked, routing.choice(servers).request("compact/process", asked)))
                    break
                except TurnfoldError as error:
                    assert isinstance(error, ServerUnavailableError) or error.code == ErrorCode.STORE_FAILED
                    events["failed calls"] += 1
                    time.sleep(0.05)

    try:
        with ThreadPoolExecutor(16) as threads:
            agents = [threads.submit(agent, key) for key in keys]
            for number, milestone in enumerate(agents[10:190:15]):
                milestone.result()
                if number % 4 == 1:
                    postgres.crash()
                    postgres.start()
                    events["database crashes"] += 1
                victim = random.randrange(len(servers))
                servers[victim].process.kill()
                servers[victim].close()
                servers[victim] = spawn(url, tmp_path / f"new {number}")
                events["kills"] += 1
        assert [each.result() for each in agents] and all(len(each) == 4 for each in answered.values())
        postgres.crash()
        postgres.start()

        for key, calls in answered.items():
            for asked, result in calls:
                replay = {"sessionKey": key, "format": "turns", "messages": asked["messages"], "allowRegrown": True}
                assert random.choice(servers).request("compact/replay", replay)["messages"] == result["messages"]
            handles = set().union(*(handles_in(result) for _, result in calls))
            texts = [recall(random.choice(servers), key, handle) for handle in handles]
            assert texts and all(set(re.findall(r"talk\d+x", text)) == {key} for text in texts)
            events["handles"] += len(handles)
    finally:
        for server in servers:
            server.close()
    assert main(["doctor", "--store", url, "--tokenizer", "estimate"]) == 0
    shown, logged = capfd.readouterr()
    assert "200 conversations read in full and found sound" in shown and logged == ""
    print(dict(events))
    assert events["failed calls"]
