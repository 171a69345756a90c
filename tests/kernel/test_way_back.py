"""What the model reads when it calls `search_context` and `recall`."""

import json
import re

import pytest

from samples import Prompt
from tests.kernel.agent import Agent, filler

ROWS = [{"id": f"K-{700 + n}", "memo": filler(8), "to": {"zip": f"Z{n * 37:05}"}} for n in range(90)]
HANDLE = r"h\d{15}"


def pruned(agent, **params):
    agent.host.process("turns", agent.work(30).history, 8000, **params)
    return agent


def hits(agent, query, **more):
    text = agent.tool("search_context", {"query": query} | more)["text"]
    return [line for line in text.splitlines() if re.match(HANDLE, line)]


def test_a_hit_names_its_tool_and_target_and_shows_its_line(host):
    line = f"ceiling = 4096  # {filler(30)} end"
    agent = pruned(Agent(host).step("read", {"path": "conf/limits.toml"}, f"a = 1\n{line}\nb = 2\n{filler(300)}"))
    (shown,) = hits(agent, "ceiling")
    assert shown.endswith(f"(at offset 6), result of read «conf/limits.toml»: «{line}»")
    assert hits(agent, "limits.toml ceiling") == [shown]
    (call,) = agent.search("ceiling")[0]["calls"]
    assert (call["tool"], call["target"], call["result"]) == ("read", "conf/limits.toml", shown.split()[0])


def test_equal_inputs_lead_each_to_its_own_result(host):
    agent = Agent(host)
    for number in (7, 70, 71):
        agent.step("get_parcel", {"id": f"K-{number}"}, f"Parcel of {number}. {filler(200)}")
        agent.step("mcp__post__send_parcel", {"id": f"K-{number}"}, f"Sent as {number}. {filler(200)}")
    first = hits(pruned(agent, preset="max"), "send_parcel K-7")[0]
    result = re.search(rf"send_parcel returned ({HANDLE}) «Sent as 7\.", first)[1]
    assert "«Parcel of 7." in first and host.recall(result).startswith("Sent as 7.")
    assert len(hits(agent, "send_parcel")) == len(hits(agent, "SEND_par")) == 3


def test_a_hit_says_who_spoke(host):
    agent = Agent(host).add(Prompt("Use the osprey design.")).work(30).add(Prompt("Next."))
    assert "from the user: «Use the osprey design.»" in hits(pruned(agent, method="compact/handover"), "osprey")[0]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "\n".join(map(json.dumps, ROWS)),
        repr(ROWS),
        json.dumps({"content": [{"type": "text", "text": json.dumps(ROWS, indent=2)}]}),
        "\n".join(f"- id: {row['id']}\n  memo: x\n  zip: {row['to']['zip']}" for row in ROWS),
    ],
    ids=["one line", "indented", "JSON lines", "Python", "MCP", "YAML"],
)
def test_a_hit_shows_the_record_that_was_asked_for(host, text):
    agent = pruned(Agent(host).step("list", {}, text))
    (shown,) = hits(agent, "zip K-761")
    assert (re.findall(r"K-\d+", shown), re.findall(r"Z\d+", shown)) == (["K-761"], ["Z02257"])
    handle, offset = re.match(rf"({HANDLE}) \(at offset (\d+)\)", shown).groups()
    assert "K-761" in agent.tool("recall", {"handle": handle, "offset": offset})["text"][:30]


def test_the_models_own_lookups_are_no_hits_but_can_be_recalled(host):
    agent = pruned(Agent(host).step("read", {"path": "a"}, f"kestrel = 1\n{filler(2000)}"))
    (before,) = hits(agent, "kestrel absent")
    answer = agent.tool("search_context", {"query": "kestrel absent"})["text"] + filler(200)
    page = agent.tool("recall", before.split()[0])["text"]
    agent.step("mcp__turnfold__search_context", {"query": "kestrel absent"}, answer)
    agent.step("recall", {"handle": before.split()[0]}, page)
    agent.step("recall", {"topic": "birds"}, f"A host's own memory of an osprey. {filler(200)}")
    view = host.process("turns", agent.work(30).history, 8000)
    assert hits(agent, "kestrel absent") == [before] and hits(agent, "osprey")
    assert any(answer in host.recall(handle) for handle in re.findall(HANDLE, json.dumps(view["messages"])))


def test_an_answer_says_when_there_are_more_and_leads_to_them(host):
    agent = Agent(host)
    for number in range(11):
        agent.step("read", {"path": f"f{number}"}, f"kestrel {number}\n{filler(200)}")
    assert pruned(agent).tool("search_context", "kestrel")["text"].endswith('"offset": 8.')
    assert len({*hits(agent, "kestrel"), *hits(agent, "kestrel", offset=8)}) == 11
    assert "more hits" not in agent.tool("search_context", {"query": "kestrel", "offset": 8})["text"]
    assert [agent.request("archive/search", query="kestrel", limit=n).get("more", False) for n in (10, 11)] == [1, 0]


def test_a_hit_masks_a_credential_and_recall_does_not(host):
    secret = "gh" + "p_" + "a1B2" * 9
    agent = pruned(Agent(host).step("bash", {"command": f"T={secret} env"}, f"CI_TOKEN={secret}\n{filler(300)}"))
    for query in ("CI_TOKEN", "env", secret):
        assert (shown := "".join(hits(agent, query))) and secret not in shown
    assert secret in agent.tool("recall", hits(agent, "CI_TOKEN")[0].split()[0])["text"]


def test_the_tool_gives_plain_text_and_the_method_the_original(host):
    code, file = (
        f'print("kestrel 東京")\n\tpass\n{filler(200)}',
        json.dumps({"osprey": 'say "hi"', "x": filler(200)}, indent=2),
    )
    wrapped = json.dumps({"content": [{"type": "text", "text": json.dumps({"body": code})}]})
    agent = pruned(Agent(host).step("fetch", {}, wrapped).step("read", {"path": "a.json"}, file))
    handle = hits(agent, "kestrel")[0].split()[0]
    assert (agent.tool("recall", handle)["text"], host.recall(handle)) == (f'{{"body": "{code}"}}', wrapped)
    assert agent.tool("recall", hits(agent, "osprey")[0].split()[0])["text"] == file


@pytest.mark.parametrize("method", ["compact/process", "compact/handover"])
@pytest.mark.parametrize("line", ["kestrel flies\n", "kestrel 東京の空を飛ぶ\n"])
def test_a_page_suits_the_window_on_a_server_that_has_made_no_view(host, method, line):
    agent = pruned(Agent(host).step("read", {"path": "a"}, line * 3000), method=method)
    agent.restart()
    page, _, more = agent.tool("recall", hits(agent, "kestrel")[0].split()[0])["text"].partition("\n[turnfold]")
    assert 1000 < len(page.encode()) <= 3200 and page.endswith(line) and f'"offset": {len(page)}' in more
