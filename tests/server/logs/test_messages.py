"""Files that hold the messages themselves: lists, request bodies and trajectories."""

import pytest

from samples import FORMAT_NAMES, Call, Prompt, Step, screenshot, story, write
from tests.server.logs.saving import read
from turnfold_server.log_tools.logs import LogError

STORY = story(1, 14, images=True)
WITH_A_CALL = [Prompt("Look"), Step("Looking", calls=[Call("c1", "bash", {}, "Makefile")])]
PLAIN = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
@pytest.mark.parametrize(
    "script",
    [STORY, WITH_A_CALL, [Prompt("Hello"), Step("Hi", "A greeting")], [Prompt("See", [screenshot(1)])]],
    ids=["story", "call", "reasoning", "image"],
)
def test_the_format_of_a_list_is_detected(format_name, script):
    messages = write(format_name, script)

    for log in (read(messages), read(*messages)):
        assert (log.source, log.format, log.messages, log.body) == ("message list", format_name, messages, None)


@pytest.mark.parametrize(
    ("format_name", "key", "beside"),
    [
        ("anthropic", "messages", {"system": "Be brief"}),
        ("anthropic", "messages", {}),
        ("openai-chat", "messages", {"tools": []}),
        ("openai-responses", "input", {"instructions": "Be brief"}),
        ("gemini", "contents", {"systemInstruction": {"parts": []}}),
    ],
)
def test_a_request_body_is_kept_whole(format_name, key, beside):
    body = {"model": "some-model", key: write(format_name, STORY), **beside}
    log = read(body)

    assert (log.source, log.format, log.model) == ("request body", format_name, "some-model")
    assert (log.messages, log.body, log.body_key) == (body[key], body, key)


def test_plain_text_takes_its_format_from_its_surroundings():
    assert read(PLAIN).format == "openai-chat"
    assert read({"system": "Be brief", "messages": PLAIN}).format == "anthropic"
    assert read(PLAIN, format_name="ai-sdk").format == "ai-sdk"
    assert read({"system": "Be brief", "messages": PLAIN}, format_name="ai-sdk").format == "ai-sdk"


def test_a_responses_input_may_be_one_text():
    assert read({"input": "Hello"}).messages == PLAIN[:1]


def test_a_trajectory_loses_what_no_model_saw():
    log = read(
        {
            "trajectory_format": "mini-swe-agent-1.1",
            "info": {"config": {"model": {"model_name": "some-model"}}},
            "messages": [PLAIN[0], {**PLAIN[1], "extra": {"cost": 1}}, {"role": "exit", "content": "Submitted"}],
        }
    )

    assert (log.format, log.messages, log.model, log.body) == ("openai-chat", PLAIN, "some-model", None)


def test_one_bad_message_is_reported_and_does_not_change_the_format():
    messages = write("anthropic", WITH_A_CALL)
    del messages[1]["content"][1]["id"]

    with pytest.raises(LogError, match=r"^saved, line 1: .* at `\$\.messages\[1\]\.content\[1\]\.id`"):
        read({"messages": messages})


@pytest.mark.parametrize(("format_name", "cause"), [("gemini", r"`\$\[0\]"), ("yaml", "no format 'yaml'.*anthropic")])
def test_a_format_that_cannot_apply_is_an_error(format_name, cause):
    with pytest.raises(LogError, match=cause):
        read(PLAIN, format_name=format_name)


def test_several_request_bodies_are_an_error():
    with pytest.raises(LogError, match="line 2: more follows the first request body"):
        read({"messages": PLAIN}, {"messages": PLAIN})
