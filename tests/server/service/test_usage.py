"""What the provider reports, and what it refuses."""

import pytest

from samples import Prompt, requests, story, write
from tests.hosting import KEY, warning_codes
from tests.server.service.talk import tool_steps

WORK = [Prompt("Run the jobs."), *tool_steps(0, 40)]


def process(host, script, limit, **params):
    return host.process("anthropic", write("anthropic", script), limit, **params)


def visible_tokens(value):
    """A provider's own count, which shares nothing with Turnfold's."""
    if isinstance(value, dict):
        return visible_tokens([each for name, each in value.items() if name not in ("signature", "type", "role")])
    return sum(map(visible_tokens, value)) if isinstance(value, list) else len(str(value)) / 4


@pytest.mark.parametrize("names_the_revision", [True, False])
def test_a_provider_that_counts_three_times_the_text_never_overflows(host, names_the_revision):
    usage, plans, sizes, sent = {}, 0, [], 0
    result = host.process("anthropic", [], 200_000)
    for call, history in enumerate(requests("anthropic", story(3, 240))):
        base = {"revision": result["revision"], "keep": sent}
        result = host.process("anthropic", history[sent:], 200_000, base=base, preset="light", **usage)
        sizes[result["delta"]["keep"] :] = map(visible_tokens, result["delta"]["messages"])
        real = round(43_000 + 3 * sum(sizes))
        assert real <= 200_000 and result["fits"], call
        usage = {"providerReportedTokens": real, "reportedFor": result["revision"] if names_the_revision else None}
        plans, sent = plans + (result["outcome"] == "planned"), len(history)
    assert 2 <= plans <= 8
    assert result["tokens"]["after"] == pytest.approx(real, rel=0.05)


def test_a_figure_with_no_view_yet_is_of_the_history_and_can_trigger(host):
    result = process(host, WORK, 40_000, providerReportedTokens=36_000)
    assert (result["outcome"], result["tokens"]["before"]) == ("planned", 36_000)


def test_a_figure_is_a_floor_that_survives_a_restart_and_zero_is_unknown(host):
    process(host, WORK, 99_000)
    assert process(host, WORK, 99_000, providerReportedTokens=30_000)["tokens"]["after"] == 30_000
    host.restart()
    assert process(host, WORK, 99_000, providerReportedTokens=0)["tokens"]["after"] == 30_000
    assert host.request("session/status", {"sessionKey": KEY})["calibration"]["slope"] >= 1


@pytest.mark.parametrize("names_the_revision", [True, False])
def test_a_figure_from_before_a_prune_triggers_no_other(host, names_the_revision):
    revision = process(host, WORK, 40_000)["revision"]
    usage = {"providerReportedTokens": 36_000, "reportedFor": revision if names_the_revision else None}
    made = process(host, WORK, 40_000, **usage)
    assert made["outcome"] == "planned"
    for end in (41, 42):
        later = process(host, [*WORK, *tool_steps(40, end)], 40_000, **usage)
        assert later["outcome"] == "replayed" and later["tokens"]["after"] < 30_000
        host.restart()


@pytest.mark.parametrize(
    "usage", [{"providerReportedTokens": 12}, {"providerReportedTokens": 90_000, "reportedFor": "7"}]
)
def test_a_figure_that_cannot_be_right_is_ignored_with_a_warning(host, usage):
    before = process(host, WORK, 99_000)
    result = process(host, WORK, 99_000, **usage)
    assert (result["tokens"], warning_codes(result)) == (before["tokens"], ["usage-ignored"])


def test_each_overflow_plans_deeper_until_nothing_is_left_to_take(host):
    error = {"message": "prompt is too long: 210000 tokens > 105000 maximum", "status": 400}
    sizes = [process(host, WORK, 99_000)["tokens"]["after"]]
    while (result := process(host, WORK, 99_000, overflowError=error))["retry"]:
        assert result["plan"]["reason"] == "overflow" and result["tokens"]["after"] < sizes[-1]
        sizes.append(result["tokens"]["after"])
    assert len(sizes) > 2 and sizes[1] <= sizes[0] / 2
    assert result["tokens"]["after"] == sizes[-1]


def test_after_an_overflow_no_view_grows_to_the_size_refused(host):
    refused = process(host, WORK, 99_000)["tokens"]["after"]
    assert process(host, WORK, 99_000, overflowError={"message": "context_length_exceeded"})["retry"]
    host.restart()
    assert process(host, [*WORK, *tool_steps(40, 80)], 99_000)["tokens"]["after"] < refused


@pytest.mark.parametrize(
    "error",
    [
        {"message": "Too many tokens, please wait before trying again."},
        {"message": "Request too large on tokens per min: reduce the length of the messages", "status": 429},
        {"message": "Invalid API key", "status": 401},
    ],
)
def test_a_refusal_that_is_no_overflow_changes_nothing(host, error):
    before = process(host, WORK, 99_000)
    result = process(host, WORK, 99_000, overflowError=error)
    assert "retry" not in before
    assert (result["retry"], result["outcome"], result["tokens"]) == (False, "unchanged", before["tokens"])


def test_a_stray_overflow_of_a_small_view_sets_no_ceiling(host):
    process(host, WORK[:3], 99_000, overflowError={"message": "context_length_exceeded"})
    assert process(host, WORK, 99_000)["tokens"]["trigger"] > 80_000
