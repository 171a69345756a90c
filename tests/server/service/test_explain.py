"""`session/explain`. It is asked of a restarted service, which has only the store to go by."""

import json
import tarfile
from dataclasses import replace

import pytest

from samples import Prompt, Step, story, write
from tests.conftest import ROOT
from tests.hosting import KEY, text_of, warning_codes
from tests.kernel.agent import span
from tests.server.service.talk import chat, prose, refusal, tool_steps
from turnfold_engine.base.plan import Edit
from turnfold_engine.serving import Stage
from turnfold_server.service import Service

WORK = [Prompt("Run the jobs."), *tool_steps(0, 40)]
LONGER = [*WORK, *tool_steps(40, 80)]


def process(host, script=WORK, **params):
    return host.process("anthropic", write("anthropic", script), 9000, **params)


def explain(host, query="", key=KEY):
    host.restart()
    return host.request("session/explain", {"sessionKey": key, "query": query})


def item(host, query):
    return explain(host, query)["items"][0]


def give(host, **resources):
    host.service = Service(replace(host.service._resources, **resources))


def test_each_plan_has_its_time_its_reason_and_what_its_result_reported(host):
    results = []
    for now, script, force in ((1000, WORK, False), (2000, [*WORK, *tool_steps(40, 50)], True)):
        give(host, clock=lambda now=now: now)
        results.append(process(host, script, force=force))
        assert process(host, script)["outcome"] == "replayed"
    plans = explain(host)["plans"]
    facts = [(plan["number"], plan["madeAt"], plan["reason"], plan["historyMessages"]) for plan in plans]
    assert facts == [(1, 1000, "trigger", 81), (2, 2000, "forced", 101)]
    assert plans[0]["tokensBefore"] == results[0]["tokens"]["before"]
    for plan, result in zip(plans, results, strict=True):
        assert (plan["stages"], plan["tokensAfter"]) == (result["plan"]["stages"], result["tokens"]["after"])


def test_the_time_changes_no_result(host):
    results = []
    for now in (1000, 2000):
        host.request("session/delete", {"sessionKey": KEY})
        give(host, clock=lambda now=now: now)
        results.append([process(host, script, returnSnapshot=True) for script in (WORK, WORK, LONGER, LONGER)])
    assert results[0] == results[1]


def test_plans_are_listed_after_the_record_has_let_them_go(host):
    for end in range(40, 100, 5):
        process(host, [WORK[0], *tool_steps(0, end)], force=True)
    assert [plan["number"] for plan in explain(host)["plans"]] == list(range(1, 13))


def test_the_notes_and_each_items_place_are_true_of_the_view(host):
    process(host)
    view = text_of(process(host, LONGER)["messages"])
    notes = explain(host)["notes"]
    assert notes and all(text_of(note["text"])[1:-1] in view for note in notes)
    plans = set()
    for number in range(0, 70, 7):
        found = item(host, prose(f"OUT{number}X", 300)[:150])
        assert (found["index"], found["kind"], found["tool"]) == (2 + 2 * number, "result", "bash")
        assert found["place"] in ("stubbed", "removed", "folded")
        assert text_of(found.get("shownAs", ""))[1:-1] in view
        assert found.get("note") in (None, *(note.get("handle") for note in notes))
        assert item(host, found["handle"]) | {"snippet": ""} == found | {"snippet": ""}
        plans.add(found["plan"])
    assert plans == {1, 2}


def test_every_edit_of_a_real_story_is_credited_to_a_stage_of_its_plan(host):
    messages = write("anthropic", story(1, 60))
    for end in range(41, len(messages), 20):
        host.process("anthropic", messages[:end], 24_000)
    answer = host.request("session/explain", {"sessionKey": KEY, "query": "src/shop", "limit": 1000})
    stages = {plan["number"]: [stage["name"] for stage in plan["stages"]] for plan in answer["plans"]}
    edited = [each for each in answer["items"] if each["place"] != "shown"]
    assert len({each["stage"] for each in edited}) > 1 and any(each.get("excerpted") for each in edited)
    assert all(each["stage"] in stages[each["plan"]] for each in edited)


def test_a_new_stage_is_credited_with_no_code_for_that(host):
    def shorten(context):
        context.draft.put(2, Edit("stub", "Shortened."))

    give(host, stages={"mine": Stage("mine", shorten, "tidy")})
    process(host, WORK[:9], force=True)
    found = item(host, "OUT0X")
    assert (found["place"], found["stage"], found["plan"], found["shownAs"]) == ("stubbed", "mine", 1, "Shortened.")


def test_a_pinned_item_is_back_in_the_view(host):
    process(host)
    handle = item(host, "OUT3X")["handle"]
    process(host, pins=[handle])
    answer = explain(host, handle)
    assert (answer["items"][0]["place"], answer["plans"][-1]["reason"]) == ("shown", "policy-changed")


def test_a_folded_remark_names_its_note_and_a_shortened_reply_shows_what_is_left(host):
    steps = [replace(step, text=prose(f"REMARK{number}X", 200)) for number, step in enumerate(tool_steps(0, 20))]
    process(host, [Prompt("Run the jobs."), *steps, Step("Done."), *chat(14)])
    remark, reply = item(host, steps[0].text[:150]), item(host, prose("ANSWER1X", 900)[:600])
    assert (remark["place"], remark["kind"], remark["index"]) == ("folded", "reply", 1)
    assert item(host, remark["note"])["place"] == "shown"
    assert (reply["place"], reply["kind"], reply["shownAs"][:8]) == ("truncated", "reply", "ANSWER1X")
    assert {remark["stage"], reply["stage"]} <= {"assistant-runs", "prefix-summary"}


def test_an_item_keeps_its_stage_when_the_history_shifts(host):
    messages = write("openai-chat", WORK)
    host.process("openai-chat", messages, 9000)
    before = item(host, "OUT3X")
    host.process("openai-chat", [{"role": "system", "content": "Be brief."}, *messages], 9000)
    assert item(host, "OUT3X") == before | {"index": before["index"] + 1}


def test_an_item_of_a_new_branch_is_credited_though_the_old_branch_had_the_same_edit_there(host):
    process(host)
    process(host, [*WORK[:6], *tool_steps(105, 140)])
    found = item(host, "OUT106X")
    assert found["stage"] and found["plan"] == 2


def test_the_plans_of_another_history_are_listed_as_not_current(host):
    process(host)
    process(host, chat(14))
    answer = explain(host, "OUT3X")
    assert [(plan["number"], plan["current"]) for plan in answer["plans"]] == [(1, False), (2, True)]
    assert answer["items"][0]["place"] == "unknown"


def test_a_block_is_credited_to_the_model(host):
    host.process("turns", write("turns", LONGER), 200_000, method="kernel/processTurn")
    assert host.request("kernel/applyCompression", {"sessionKey": KEY, "ranges": [span("m2", "m30")]})["blocksCreated"]
    answer = explain(host, prose("OUT3X", 300)[:150])
    [plan], found = answer["plans"], answer["items"][0]
    assert plan["reason"] == found["stage"] == "compress" and plan["tokensBefore"] > plan["tokensAfter"]
    assert (found["place"], found["note"]) == ("folded", item(host, "b1")["handle"])


def test_nothing_stored_and_nothing_found(host):
    assert explain(host, "anything") == {"plans": [], "notes": [], "items": [], "warnings": []}
    assert refusal(explain, host, "h000000000000001").code == 1002


@pytest.fixture
def released(new_host, tmp_path):
    with tarfile.open(ROOT / "tests/stored/version-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return new_host(tmp_path / "state"), json.loads((tmp_path / "cases.json").read_bytes())


def test_a_released_versions_plans_say_what_was_not_recorded(released):
    host, cases = released
    for case in cases:
        key = case["params"]["sessionKey"]
        answer = explain(host, key=key)
        assert answer["plans"] and warning_codes(answer) == ["not-recorded"]
        assert not any({"reason", "madeAt", "tokensAfter"} & plan.keys() for plan in answer["plans"])
        items = [host.request("session/explain", {"sessionKey": key, "query": each}) for each in case["originals"]]
        items = [each["items"][0] for each in items]
        assert not any("stage" in each for each in items)
        assert {each["place"] for each in items} - {"unknown"}


def test_a_new_plan_follows_a_released_versions(released):
    host, [case, *_] = released
    before = explain(host, key=case["params"]["sessionKey"])["plans"]
    smaller = case["params"] | {"force": True, "contextLimit": case["params"]["contextLimit"] // 2}
    host.request(case["method"], smaller)
    *earlier, latest = explain(host, key=case["params"]["sessionKey"])["plans"]
    assert (earlier, latest["reason"]) == (before, "forced")
