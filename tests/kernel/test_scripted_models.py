"""Four models, each for up to 2,000 steps in a 64,000 window with the backstop on."""

import json
import re
from collections import Counter
from itertools import cycle

import pytest

from samples import Prompt, Step
from tests.kernel.agent import RULE, Agent, filler, span, summarised, violations
from tests.sweeps import swept
from turnfold_engine.model_text.kernel_texts import DEFAULTS

WINDOW = 64_000
# A note quotes a short output whole, and the ends of a long one.
_PADDING = "# Written by the provisioning job.\n" * 40
FACT = f"{_PADDING}deploy_key_id = zq-7741-kestrel\n\tfrom /etc/shop/東京.toml\r\n{_PADDING}"
_MALFORMED = cycle(
    [
        lambda ranges: json.dumps({"ranges": ranges})[:-40],
        lambda ranges: {"ranges": json.dumps(ranges)},
        lambda ranges: "compress everything please",
        lambda ranges: {"ranges": [{"startRef": ranges[0]["startRef"]}]},
        lambda ranges: None,
        lambda ranges: [[]],
        lambda ranges: ranges[0] | {"startRef": ranges[0]["startRef"].upper()},
    ]
)


def wanted(nudge):
    return [summarised(offer, filler(700, offer["tokens"])) for offer in nudge["ranges"]]


def obeys(nudge, _):
    return [{"ranges": wanted(nudge)}] if nudge["shouldInject"] and nudge["ranges"] else []


def ignores(nudge, _):
    return []


def repeats(nudge, answer):
    """It takes any error for an order to retry, and stops only at the short STOP."""
    is_refused = answer and answer["text"] != DEFAULTS["stop.short"]
    return [{"ranges": [span("m90000", "m90001")]}] if nudge["shouldInject"] or is_refused else []


def garbles(nudge, _):
    return [next(_MALFORMED)(wanted(nudge))] if nudge["shouldInject"] and nudge["ranges"] else []


def run(host, format_name, model, steps, step_tokens=400):
    """Gives the agent, its results and its answers from `compress`, and checks every view on the way."""
    agent, results, answers, answer = Agent(host, format_name, WINDOW), [], [], None
    agent.work(2).step("bash", {"command": "vault show"}, FACT)
    while agent.calls < steps:
        results.append(result := agent.turn())
        assert result["fits"]
        assert result["tokens"]["after"] <= WINDOW
        # What the view shares with the last one has been checked, but for the step where the two meet.
        start = max(0, agent.kept - 4) if agent.kept > 8 else 0
        assert not [
            violation
            for violation in violations(format_name, agent.view[start:])
            if violation.message_index >= 2 * bool(start)
        ]
        calls, answer = model(result["nudge"], answer), None
        for arguments in calls:
            answers.append(answer := agent.compress(arguments))
        if not calls:
            agent.work(1, step_tokens)
        if agent.calls % 150 == 0:
            agent.add(Step("That part is done."), Prompt(f"Now part {agent.calls}."))
    agent.turn()
    assert RULE in agent.seen
    assert "kestrel" not in agent.seen
    agent.restart()
    handle = re.match(r"h\d+", agent.tool("search_context", {"query": "zq-7741-kestrel"})["text"])[0]
    assert agent.tool("recall", {"handle": handle})["text"] == FACT
    return results, answers


@pytest.mark.parametrize("steps", swept([500, 2000]))
def test_an_obedient_model_is_never_rejected_and_builds_higher_tiers(host, steps):
    # It takes this much text before there are enough summaries to summarise.
    results, answers = run(host, "anthropic", obeys, steps, step_tokens=800_000 // steps)
    assert all(answer["text"].count("\n") == 0 and not answer["isError"] for answer in answers)
    assert {result["nudge"]["tier"] for result in results if result["nudge"]["shouldInject"]} >= {1, 2}
    assert "planned" not in {result["outcome"] for result in results}


@pytest.mark.parametrize("steps", swept([500, 2000]))
def test_a_model_that_ignores_every_nudge_is_seldom_nudged_and_still_fits(host, steps):
    results, _ = run(host, "openai-chat", ignores, steps)
    plans = Counter(result["outcome"] for result in results)["planned"]
    assert steps / 200 < plans < steps / 50
    assert plans < sum(result["nudge"]["shouldInject"] for result in results) < 6 * (plans + 1)


@pytest.mark.parametrize("steps", swept([500, 2000]))
def test_a_model_that_repeats_a_bad_call_is_stopped(host, steps):
    _, answers = run(host, "pi", repeats, steps)
    assert ["STOP" in answer["text"] for answer in answers[:3]] == [False, False, True]
    assert {answer["text"] for answer in answers[3:]} == {DEFAULTS["stop.short"]}
    assert answers[-1]["state"]["compressRejects"] == len(answers) < steps / 10


@pytest.mark.parametrize("steps", swept([500, 2000]))
def test_a_model_that_garbles_its_arguments_is_understood_or_told_why_not(host, steps):
    _, answers = run(host, "turns", garbles, steps)
    outcomes = Counter(answer["isError"] for answer in answers)
    assert min(outcomes[True], outcomes[False]) > steps / 200
    assert all(re.search("could not be read|STOP", answer["text"]) for answer in answers if answer["isError"])
