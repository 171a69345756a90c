"""Pins by handle, and the warning for a pin that keeps nothing."""

import pytest

from samples import Call, Prompt, Step, write
from tests.hosting import KEY, text_of
from tests.server.service.talk import chat, prose, tool_steps

WORK = [Prompt("Run the jobs."), *tool_steps(0, 40)]


def process(host, script=WORK, format_name="anthropic", **params):
    return host.process(format_name, write(format_name, script), 9000, **params)


def found(host, words):
    return host.request("archive/search", {"sessionKey": KEY, "query": words})["hits"][0]["handle"]


@pytest.mark.parametrize("format_name", ["anthropic", "openai-responses", "turns"])
@pytest.mark.parametrize("pin", [lambda handle: {"handle": handle}, str], ids=["object", "bare"])
def test_what_a_search_finds_comes_back_and_stays_through_later_plans(host, format_name, pin):
    output = prose("OUT3X", 300)
    assert output not in text_of(process(host, WORK, format_name)["messages"])
    pins = [pin(found(host, "OUT3X"))]
    for script in (WORK, [*WORK, *tool_steps(40, 80)]):
        result = process(host, script, format_name, pins=pins)
        assert (result["outcome"], result["warnings"]) == ("planned", [])
        assert output in text_of(result["messages"])
        host.restart()


def test_a_reply_comes_back_from_a_summary(host):
    reply = prose("ANSWER1X", 900)
    assert reply not in text_of(process(host, chat(14))["messages"])
    assert reply in text_of(process(host, chat(14), pins=[found(host, reply[:180])])["messages"])


def test_one_copy_of_a_repeated_output_is_kept(host):
    output = prose("SAME", 300)
    repeated = [Step(calls=[Call(f"r{n}", "bash", {"command": "poll"}, output)]) for n in range(30)]
    script = [WORK[0], *repeated, *WORK[1:]]
    process(host, script)
    result = process(host, script, pins=[found(host, "SAME")])
    assert result["fits"] and text_of(result["messages"]).count(output) == 1


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"pins": [0, 999]}, "`pins[1]` keeps nothing: there is no message 999"),
        ({"pins": [{"callId": "c99"}]}, "no call has the id 'c99'"),
        ({"pins": ["c1", "bsh"]}, "no call has the name or id 'bsh'; the closest tool is 'bash'"),
        ({"pins": [{"handle": "h000000000000001"}]}, "no part of the history has the handle 'h000000000000001'"),
        ({"protectedTools": ["Bash"]}, "`protectedTools[0]` keeps nothing: no call has the name 'Bash'; the closest"),
    ],
)
def test_a_pin_that_matches_nothing_gives_a_warning(host, params, said):
    [warning] = process(host, WORK[:4], **params)["warnings"]
    assert warning["code"] == "pin-unmatched" and said in warning["message"]


@pytest.mark.parametrize(
    "tools",
    [
        [{"name": "plan"}],
        [{"type": "function", "function": {"name": "plan"}}],
        [{"functionDeclarations": [{"name": "plan"}]}],
        {"tools": [{"toolSpec": {"name": "plan"}}]},
        {"plan": {"description": "Plans."}},
    ],
)
def test_a_tool_that_is_defined_but_not_yet_called_gives_none(host, tools):
    assert process(host, WORK[:4], protectedTools=["plan", "bash"], tools=tools)["warnings"] == []
