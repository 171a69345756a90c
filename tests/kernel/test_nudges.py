import re
from itertools import pairwise

import pytest

from samples import FORMAT_NAMES, Call, Prompt, Step, screenshot, write
from tests.kernel.agent import RULE, Agent, filler, span, summarised, violations
from turnfold_engine.formats import FORMATS
from turnfold_engine.pruning.kernel.turn import decide_nudge
from turnfold_protocol.errors import TurnfoldError
from turnfold_protocol.kernel import KernelSettings, Stamps

NEVER = {"lastNudgeShownTokens": 0, "lastShownByTier": {}}


def filled(host, usage, limit=200_000, **params):
    """An agent whose history is just past a usage, and has not been sent yet."""
    agent = Agent(host, limit=limit, **params)
    while True:
        size = host.process("turns", agent.history, 10**7, method="compact/plan")["tokens"]["before"]
        if (lacking := round(usage * limit) - size) <= 0:
            return agent
        agent.work(4, lacking // 10) if lacking > limit // 25 else agent.work(1, limit // 200)


def stamps(result):
    return result["state"]["nudge"]


@pytest.mark.parametrize(
    ("usage", "pending", "last", "by_tier", "expected"),
    [
        (0.44, {1: 80_000}, 0, {}, ("low-usage", None)),
        (0.45, {1: 50_000}, 0, {}, ("growth", 1)),
        (0.60, {1: 49_999}, 0, {}, ("little-pending", None)),
        (0.60, {1: 90_000}, 97_501, {}, ("little-growth", None)),
        (0.60, {1: 90_000}, 97_500, {}, ("growth", 1)),
        (0.60, {2: 74_999}, 0, {}, ("little-pending", None)),
        (0.60, {1: 10_000, 2: 75_000}, 0, {}, ("growth", 2)),
        (0.60, {3: 75_000}, 0, {}, ("growth", 3)),
        (0.70, {1: 50_000, 2: 80_000}, 0, {}, ("growth", 1)),
        (0.75, {1: 300}, 0, {}, ("pressure", 1)),
        (0.80, {1: 5000, 2: 6000, 3: 4000}, 0, {}, ("pressure", 2)),
        (0.80, {1: 5000, 2: 6000}, 150_000, {"2": 150_000}, ("little-growth", 2)),
        (0.80, {1: 5000, 2: 6000}, 159_000, {"1": 159_000}, ("pressure", 2)),
        (0.80, {1: 5000}, 137_500, {"1": 137_500}, ("pressure", 1)),
        (0.94, {}, 0, {}, ("nothing-pending", None)),
        (0.95, {1: 5000, 3: 6000}, 190_000, {"3": 190_000}, ("emergency", 3)),
        (1.20, {}, 240_000, {}, ("emergency", None)),
    ],
)
def test_the_table(usage, pending, last, by_tier, expected):
    shown = Stamps(last_nudge_shown_tokens=last, last_shown_by_tier=by_tier)
    assert decide_nudge(round(usage * 200_000), usage, pending, shown, KernelSettings(), 200_000) == expected


def test_growth_tokens_stop_at_a_hundred_thousand():
    never = Stamps(last_nudge_shown_tokens=0, last_shown_by_tier={})
    assert decide_nudge(500_000, 0.5, {1: 100_000}, never, KernelSettings(), 1_000_000).is_due
    assert not decide_nudge(500_000, 0.5, {1: 99_999}, never, KernelSettings(), 1_000_000).is_due


@pytest.mark.parametrize(
    ("limit", "growth", "backstop"), [(200_000, 1000, False), (32_000, 160, False), (200_000, 1000, True)]
)
def test_two_nudges_in_the_pressure_band_and_then_one_on_every_call(exact_host, limit, growth, backstop):
    agent = filled(exact_host, 0.75, limit=limit, backstop=backstop)
    results = [agent.turn()]
    while results[-1]["nudge"]["usage"] < 0.98:
        results.append(agent.work(1, growth - 25).turn())
    band = [result for result in results if result["nudge"]["usage"] < 0.95]
    first, second = (result for result in band if result["nudge"]["shouldInject"])
    assert len(band) > 30
    assert second["tokens"]["after"] - first["tokens"]["after"] >= 0.45 * limit / 4
    for before, result in pairwise(band):
        size = result["tokens"]["after"]
        moved = {"lastNudgeShownTokens": size, "lastShownByTier": {"1": size}}
        assert stamps(result) == (moved if result["nudge"]["shouldInject"] else stamps(before))
        assert not result["nudge"]["emergency"]
    emergency = results[len(band) :]
    assert len(emergency) > 3
    assert all(result["nudge"]["shouldInject"] and result["nudge"]["emergency"] for result in emergency)
    assert agent.seen.count("[turnfold] Context is") == 2 + len(emergency)


def test_the_first_nudge_describes_its_ranges_and_a_repeat_is_one_line(host, format_name):
    agent = Agent(host, format_name, 32_000)
    nudge = agent.until_nudged()["nudge"]
    (offer,) = nudge["ranges"]
    assert (nudge["reason"], nudge["tier"]) == ("growth", 1)
    assert 0.45 <= nudge["usage"] < 0.5
    listed = f"{offer['startRef']} to {offer['endRef']} ({offer['tokens']} tokens): "
    assert re.search(
        rf"{re.escape(listed)}(\d+) steps, from read «src/file_1.py» to read «src/file_\1.py»", agent.last_text
    )
    earlier = agent.view
    (offer,) = agent.until_nudged()["nudge"]["ranges"]
    assert agent.view[: len(earlier)] == earlier
    assert f"{offer['startRef']} to {offer['endRef']}" in agent.nudge_text
    assert "\n" not in agent.nudge_text
    assert not violations(format_name, agent.view)


def test_a_range_is_described_by_what_tells_its_ends_apart(host):
    folder = "/home/someone/work/a-long-project/packages/coding-agent/src/core"
    agent = Agent(host).step("read", {"path": f"{folder}/session.ts"}, filler(900)).step("list_tabs", {}, filler(9))
    agent.work(5).turn()
    assert agent.tool("context_status")["text"].endswith(
        "2 steps, from read «/home/someone/work/a…ckages/coding-agent/src/core/session.ts» to list_tabs"
    )


@pytest.mark.parametrize("usage", [0.5, 0.8, 0.96])
def test_a_retried_request_gets_the_same_view_after_a_restart_too(host, usage):
    agent = filled(host, usage, limit=32_000, backstop=False)
    first, view = agent.turn(), agent.view
    assert first["nudge"]["shouldInject"]
    for _ in range(2):
        again = agent.turn()
        assert (agent.view, again["state"]) == (view, first["state"])
        assert again["nudge"]["shouldInject"] == (usage > 0.95)
        agent.restart()


def test_a_small_compression_in_the_band_brings_no_new_nudge(host):
    agent = filled(host, 0.85, backstop=False)
    before = agent.turn()
    done = agent.apply(span("m2", "m2"))
    after = agent.turn()
    size = after["tokens"]["after"]
    assert 0.75 * 200_000 < size < before["tokens"]["after"]
    assert stamps(done) == stamps(after) == {"lastNudgeShownTokens": size, "lastShownByTier": {"1": size}}
    assert (after["nudge"]["reason"], agent.work(1).turn()["nudge"]["reason"]) == ("little-growth", "little-growth")
    assert "[turnfold] Context" not in agent.seen


def test_a_plan_brings_the_stamps_down_and_takes_the_nudges_out(host):
    agent = filled(host, 0.8, limit=32_000)
    agent.turn()
    planned = agent.work(1).turn(force=True)
    size = planned["tokens"]["after"]
    assert stamps(planned) == {"lastNudgeShownTokens": size, "lastShownByTier": {"1": size}}
    assert "[turnfold] Context" not in agent.seen


def test_the_hosts_own_compaction_brings_no_long_silence(host):
    agent = filled(host, 0.9, limit=32_000, backstop=False)
    agent.turn()
    assert agent.rewind([Prompt("The host's summary.")]).until_nudged()["nudge"]["usage"] < 0.65


def test_the_tier_with_most_pending_wins_and_does_not_hand_over(host):
    agent = Agent(host, limit=64_000, backstop=False, kernel={"minContextLimitPct": 0.75}).work(20, 2000)
    agent.turn()
    long = [span(f"m{first}", f"m{first + 1}", filler(2500, first)) for first in range(2, 14, 2)]
    assert agent.apply(*long)["blocksCreated"] == 6
    nudge = agent.turn(overheadTokens=17_000)["nudge"]
    assert (nudge["reason"], nudge["tier"]) == ("pressure", 2)
    assert [(offer["startRef"], offer["endRef"]) for offer in nudge["ranges"]] == [("b1", "b6")]
    assert "merge these blocks" in agent.last_text
    later = agent.work(1).turn(overheadTokens=17_000)
    assert (later["nudge"]["shouldInject"], later["nudge"]["tier"]) == (False, 2)
    assert "m14 to" in agent.tool("context_status")["text"]
    assert list(stamps(later)["lastShownByTier"]) == ["2"]


def test_with_nothing_pending_only_the_emergency_speaks_and_it_does_not_invite(host):
    agent = Agent(host, limit=32_000, backstop=False, protectedTools=["read"])
    result = agent.until_nudged(500)
    assert 0.95 <= result["nudge"]["usage"] < 0.98
    assert (result["nudge"]["tier"], result["nudge"]["ranges"]) == (None, [])
    assert stamps(result)["lastShownByTier"] == {}
    assert agent.nudge_text and "compress" not in agent.nudge_text
    assert agent.work(1, 10).turn()["nudge"]["shouldInject"]


def test_a_model_that_was_told_to_stop_is_not_urged_on_by_the_emergency(host):
    agent = filled(host, 0.96, limit=32_000, backstop=False)
    invitations = []
    for _ in range(5):
        assert agent.turn()["nudge"]["shouldInject"]
        invitations.append("compress" in agent.nudge_text)
        agent.compress({"ranges": [span("m900", "m901")]})
    assert invitations == [True, True, True, False, False]
    agent.work(1, 10).turn()
    assert agent.nudge_text and "compress" not in agent.nudge_text


def test_a_model_that_was_told_to_stop_gets_another_chance_later(host):
    agent = Agent(host, limit=32_000)
    agent.until_nudged()
    for _ in range(4):
        agent.compress({"ranges": [span("m900", "m901")]})
        agent.turn()
    (offer,) = agent.until_nudged()["nudge"]["ranges"]
    assert "Call compress" in agent.last_text
    agent.compress({"ranges": [summarised(offer)]})
    agent.turn()
    assert "STOP" not in agent.seen


def test_usage_is_of_the_room_with_the_overhead(host):
    result = Agent(host, limit=64_000, reserveTokens=14_000, overheadTokens=9000).work(5).turn()
    assert result["nudge"]["usage"] == result["tokens"]["after"] / 50_000
    assert result["tokens"]["after"] > 14_000


def test_the_settings_move_the_table(host):
    settings = {"minContextLimitPct": 0.1, "growthTokens": 3000, "growthFloor": 4000, "protectRecentTokens": 0}
    agent = Agent(host, kernel=settings)
    first, second = (agent.until_nudged()["tokens"]["after"] for _ in range(2))
    assert first < 10_000
    assert 4000 <= second - first < 5500


def test_the_hosts_stamps_win_over_the_stored_ones(host):
    agent = filled(host, 0.8, limit=32_000)
    held = {"lastNudgeShownTokens": 25_900, "lastShownByTier": {"1": 25_900}}
    quiet = agent.turn(state={"nudge": held})
    assert (quiet["nudge"]["shouldInject"], stamps(quiet)) == (False, held)
    assert agent.turn(state={"nudge": NEVER})["nudge"]["shouldInject"]


def test_a_side_request_gets_no_nudge_and_moves_no_stamp(host):
    agent = filled(host, 0.8, limit=32_000)
    side = agent.turn(ephemeral=True)
    assert (side["nudge"]["reason"], stamps(side), agent.view) == ("side-request", NEVER, agent.history)
    assert agent.turn()["nudge"]["shouldInject"]


def test_a_short_history_under_the_same_key_moves_no_stamp(host):
    agent = filled(host, 0.8, limit=32_000)
    shown = stamps(agent.turn())
    Agent(host, limit=32_000).rewind([Prompt("Give this chat a title.")]).turn()
    later = agent.work(1).turn()
    assert (later["nudge"]["shouldInject"], stamps(later)) == (False, shown)


def test_a_nudge_never_joins_a_reply_but_waits_for_the_next_prompt(host, format_name):
    script = [*Agent(host).work(18).script, Step("All read.")]
    history = write(format_name, script)
    waiting = host.process(format_name, history, 32_000, method="kernel/processTurn")
    assert (waiting["nudge"]["reason"], stamps(waiting), waiting["messages"]) == ("calls-pending", NEVER, history)
    longer = write(format_name, [*script, Prompt("Go on.")])
    view = host.process(format_name, longer, 32_000, method="kernel/processTurn")["messages"]
    assert view[:-1] == history
    assert re.search(r"Go on\..*Call compress", str(view[-1]))
    assert not violations(format_name, view)


def test_a_nudge_in_mid_task_joins_the_newest_result_and_adds_no_message(host, format_name):
    agent = Agent(host, format_name, 32_000)
    agent.until_nudged()
    assert agent.view[:-1] == agent.history[:-1]
    assert f"{agent.script[-1].calls[0].output}\n\n{agent.nudge_text}" in agent.last_text
    assert "Call compress" in agent.nudge_text


def test_no_nudge_comes_between_a_call_and_its_result(host):
    history = Agent(host, "openai-chat").work(18).history
    pending = host.process("openai-chat", history[:-1], 32_000, method="kernel/processTurn")
    assert (pending["nudge"]["reason"], stamps(pending), pending["messages"]) == ("calls-pending", NEVER, history[:-1])
    assert host.process("openai-chat", history, 32_000, method="kernel/processTurn")["nudge"]["shouldInject"]


def test_the_backstop_waits_until_the_view_would_not_fit(exact_host):
    agent = filled(exact_host, 0.9, limit=32_000)
    sizes = []
    while (result := agent.work(1, 200).turn())["outcome"] != "planned":
        sizes.append(result["tokens"]["after"])
    assert 31_000 < max(sizes) <= 32_000
    assert result["tokens"]["after"] < 16_000
    assert RULE in agent.seen


def test_without_the_backstop_an_overfull_view_says_so(host):
    result = Agent(host, limit=16_000, backstop=False).work(20).turn()
    assert (result["fits"], result["needsNativeCompaction"], result["nudge"]["shouldInject"]) == (False, True, True)


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"emergencyThresholdPct": 0.5}, "kernel.emergencyThresholdPct"),
        ({"minSummaryChars": 30_000}, "kernel.minSummaryChars"),
        ({"growthTokens": 0}, "kernel.growthTokens"),
    ],
)
def test_bad_settings_are_named(host, settings, field):
    with pytest.raises(TurnfoldError, match=field):
        Agent(host, kernel=settings).turn()


def test_sizes_are_the_providers_once_it_has_reported(host):
    agent = Agent(host, limit=64_000).work(12)
    counted = agent.turn()
    for _ in range(2):
        size = agent.host.process("turns", agent.history, 64_000, sessionKey="uncalibrated")["tokens"]["after"]
        result = agent.work(1).turn(providerReportedTokens=3 * size)
    assert not counted["nudge"]["shouldInject"]
    assert result["nudge"]["usage"] > 0.65
    assert stamps(result)["lastNudgeShownTokens"] > 39_000
    assert result["nudge"]["ranges"][0]["tokens"] > 3 * counted["nudge"]["ranges"][0]["tokens"]


def test_a_nudge_never_tips_a_view_over_the_room(exact_host):
    history = write("turns", [Prompt(filler(3000))])
    size = exact_host.process("turns", history, 8000)["tokens"]["after"]
    result = exact_host.process("turns", history, size + 5, method="kernel/processTurn")
    assert (result["nudge"]["reason"], result["fits"], result["messages"]) == ("no-room", True, history)


def test_a_model_that_demands_alternation_gets_the_nudge_inside_the_users_message(host):
    agent = Agent(host, "openai-chat", 32_000, model="gemma-3-27b").work(18).add(Step("Done."), Prompt("Next."))
    agent.turn()
    assert [message["role"] for message in agent.view[-2:]] == ["assistant", "user"]
    assert re.match(r"Next\.\s+\[turnfold\] Context", agent.last_text)


def test_the_first_nudge_waits_for_the_growth_floor_too_but_not_in_the_pressure_band():
    settings, never = KernelSettings(growth_floor=170_000), Stamps(last_nudge_shown_tokens=0, last_shown_by_tier={})
    verdicts = [
        decide_nudge(size, size / 200_000, {1: 90_000}, never, settings, 200_000) for size in (120_000, 160_000)
    ]
    assert [verdict.reason for verdict in verdicts] == ["little-growth", "pressure"]


@pytest.mark.parametrize("last", ["result", "prompt"])
@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_what_a_nudge_joins_keeps_its_images_and_its_error(host, format_name, last):
    agent, image = Agent(host, format_name, 32_000).work(17), screenshot(1, 200, 200)
    if last == "result":
        agent.add(Step(calls=[Call("c", "browse", {}, "Error: the page froze", True, [image])]))
    else:
        agent.add(Step("Done."), Prompt("Why is it red?", [image]))
    assert agent.turn()["nudge"]["shouldInject"]
    before, after = (
        [
            (part.kind, part.error_flag, part.media)
            for each in messages
            for part in FORMATS[format_name].read(each).parts
        ]
        for messages in (agent.history, agent.view)
    )
    assert after == before
    assert not violations(format_name, agent.view)
