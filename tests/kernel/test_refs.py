import re
from random import Random

import pytest

from samples import Prompt, Step
from tests.kernel.agent import SUMMARY, Agent, codes, span
from turnfold_protocol.errors import TurnfoldError


def offered(result):
    return [(offer["startRef"], offer["endRef"]) for offer in result["nudge"]["ranges"]]


def test_refs_keep_their_meaning_through_growth_a_block_and_a_restart(agent):
    agent.apply(span("m2", "m5"))
    agent.work(5).restart()
    assert offered(agent.turn()) == [("m6", "m21")]
    assert agent.apply(span("m10", "m11"))["blockIds"] == ["b2"]
    assert re.findall(r"contents_(\d+)_", agent.request("kernel/decompress", blockId="b2")["text"]) == ["9", "10"]


def test_identical_messages_have_refs_of_their_own(host):
    agent = Agent(host).work(1)
    agent.add(*[agent.script[1]] * 11).turn()
    assert [agent.apply(span(ref, ref))["blockIds"] for ref in ("m2", "m3")] == [["b1"], ["b2"]]


@pytest.mark.parametrize("restart", [False, True])
def test_a_rewind_never_reuses_a_ref(agent, restart):
    assert "m2 to m16" in agent.tool("context_status")["text"]
    first_branch = list(agent.script)
    if restart:
        agent.restart()
    assert offered(agent.rewind(first_branch[:6]).work(10).turn()) == [("m2", "m26")]
    assert codes(agent.apply(span("m7", "m10"))) == ["unknown-ref"]
    if restart:
        agent.restart()
    assert offered(agent.rewind(first_branch).work(6).turn()) == [("m2", "m32")]
    assert codes(agent.apply(span("m22", "m24"))) == ["unknown-ref"]
    assert codes(agent.apply(span("m7", "m10"))) == []


def test_a_rewind_keeps_the_blocks_that_the_model_had_then_and_undoes_the_later_ones(agent):
    agent.apply(span("m2", "m5"))
    agent.work(10).turn()
    agent.apply(span("m8", "m12"), span("m22", "m25"))
    agent.work(1).turn()
    agent.rewind(agent.script[:23]).add(Prompt("Try another way.")).work(8).turn()
    assert re.findall(r"Block (b\d)", agent.seen) == ["b1"]
    assert "contents_8_" in agent.seen and "contents_22_" in agent.seen
    assert codes(agent.apply(span("b2", "b2"), span("b3", "b3"))) == ["unknown-ref"] * 2
    assert agent.apply(span("m8", "m10"))["blockIds"] == ["b4"]
    assert "contents_24_" in agent.request("kernel/decompress", blockId="b3")["text"]


def test_side_requests_do_not_renumber_the_conversation(agent):
    for number in range(6):
        Agent(agent.host).rewind([Prompt(f"Title {number}?")]).turn()
    assert offered(agent.rewind(agent.script).turn()) == [("m2", "m16")]


def test_a_fork_has_its_parents_blocks_and_leaves_the_parent_alone(agent):
    agent.apply(span("m2", "m5"))
    fork = Agent(agent.host, limit=200_000, key="fork", forkOf=agent.key).rewind(agent.script)
    fork.turn()
    assert SUMMARY in fork.seen
    assert fork.apply(span("m6", "m9"))["blockIds"] == ["b2"]
    assert "contents_1_" in fork.request("kernel/decompress", blockId="b1")["text"]
    assert offered(agent.turn()) == [("m6", "m16")]


def test_a_deleted_conversation_starts_afresh(agent):
    agent.apply(span("m2", "m5")), agent.apply(span("m2", "m5"))
    agent.request("session/delete")
    with pytest.raises(TurnfoldError):
        agent.request("kernel/decompress", blockId="b1")
    result = agent.rewind(agent.script).turn()
    assert (result["outcome"], result["state"]["compressRejects"]) == ("unchanged", 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_ref_that_the_model_saw_never_comes_to_mean_another_message(host, seed):
    settings = {"minCompressRange": 0, "protectRecentMessages": 0, "protectRecentTokens": 0}
    random, agent, meanings = Random(seed), Agent(host, kernel=settings), {}
    branches = [list(agent.script)]
    for _ in range(60):
        if random.random() < 0.3:
            branch = random.choice(branches)
            agent.rewind(branch[: random.randint(1, len(branch))])
        if random.random() < 0.3:
            agent.restart()
        if random.random() < 0.2:
            agent.add(Step("Done."), Prompt("Next."))
        agent.work(1, 250).turn()
        branches.append(list(agent.script))
        if random.random() < 0.5:
            shown = re.findall(r"to (m\d+) \(.*read «(.*)»$", agent.tool("context_status")["text"], re.MULTILINE)
            assert shown
            assert all(meanings.setdefault(ref, path) == path for ref, path in shown)
