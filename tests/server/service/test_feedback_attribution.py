"""Usage, an overflow and `compress` apply to the view that they are about, whichever server hears of them."""

import pytest

from samples import Prompt, write
from tests.hosting import KEY, LocalHost
from tests.server.service.talk import tool_steps
from turnfold_protocol.errors import ErrorCode, TurnfoldError

LONG = write("anthropic", [Prompt("Run the jobs."), *tool_steps(0, 40)])
SHORT, TITLE = LONG[:3], [{"role": "user", "content": "Name this chat."}]
OVERFLOW = {"message": "prompt is too long: 100000 tokens > 90000 maximum"}
SUMMARY = "The jobs were run one after another, and every one of them finished without an error."


@pytest.fixture
def other(host):
    with LocalHost(host.state_dir) as second:
        yield second


def process(host, messages, **params):
    return host.process("anthropic", messages, 99_000, **params)


def turn(host, messages):
    return host.process("anthropic", messages, 26_000, method="kernel/processTurn", backstop=False)


def compress(host, nudge, **params):
    wanted = {name: nudge["ranges"][0][name] for name in ("startRef", "endRef")} | {"summary": SUMMARY}
    return host.request("kernel/applyCompression", {"sessionKey": KEY, "ranges": [wanted]} | params)


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("seen_last", [SHORT, TITLE, LONG[:-2]], ids=["older", "side request", "one step older"])
def test_an_overflow_sets_the_same_trigger_on_a_server_that_last_saw_another_history(host, other, seen_last, is_named):
    process(host, LONG, sessionKey="alone")
    expected = process(host, LONG, sessionKey="alone", overflowError=OVERFLOW)["tokens"]["trigger"]
    refused = process(host, LONG)["revision"]
    process(other, seen_last)
    result = process(other, LONG, overflowError=OVERFLOW, reportedFor=refused if is_named else None)
    assert (result["tokens"]["trigger"], result["retry"]) == (expected, True)


def test_a_second_overflow_is_not_pinned_on_a_view_that_another_server_has_replaced(host, other):
    process(host, LONG)
    smaller = process(other, LONG, overflowError=OVERFLOW)["tokens"]["after"]
    assert process(host, LONG, overflowError=OVERFLOW)["tokens"]["trigger"] < smaller


@pytest.mark.parametrize("seen_last", [SHORT, TITLE])
def test_true_usage_does_not_inflate_the_count_of_a_server_that_last_saw_another_history(host, other, seen_last):
    expected = process(host, LONG, sessionKey="alone")["tokens"]["before"]
    figure = process(host, LONG[:-2])["tokens"]["after"]
    process(other, seen_last)
    assert process(other, LONG, providerReportedTokens=figure)["tokens"]["before"] == expected


def test_usage_lowers_an_inflated_count_on_a_server_that_has_seen_nothing(host):
    true = process(host, LONG[:-2])["tokens"]["after"]
    assert process(host, LONG[:-2], providerReportedTokens=3 * true)["tokens"]["after"] == 3 * true
    host.restart()
    assert process(host, LONG, providerReportedTokens=true)["tokens"]["after"] < 1.1 * true


def test_compress_on_a_server_that_holds_an_older_history_asks_for_the_history(host, other):
    turn(other, SHORT)
    nudge = turn(host, LONG)["nudge"]
    with pytest.raises(TurnfoldError) as raised:
        compress(other, nudge)
    assert raised.value.code == ErrorCode.HISTORY_NOT_HELD
    turn(other, LONG)
    done = compress(other, nudge)
    assert (done["blocksCreated"], done["state"]["compressRejects"]) == (1, 0)


def test_compress_after_a_side_request_works_on_the_conversation(host):
    nudge = turn(host, LONG)["nudge"]
    turn(host, TITLE)
    assert compress(host, nudge)["blocksCreated"] == 1


def test_compress_works_on_the_revision_that_it_names_or_on_none(host):
    offered = turn(host, LONG)
    turn(host, SHORT)
    with pytest.raises(TurnfoldError) as raised:
        compress(host, offered["nudge"], revision="0.0.0")
    assert raised.value.code == ErrorCode.HISTORY_NOT_HELD
    assert compress(host, offered["nudge"], revision=offered["revision"])["blocksCreated"] == 1
