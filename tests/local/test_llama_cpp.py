"""Long sessions through the gateway to the real llama.cpp, under real chat templates."""

from itertools import pairwise

import pytest

from tests.gateway.provider import PATHS
from tests.gateway.support import Gateway
from tests.local.relay import Outcome, Relay, post
from tests.local.servers import WINDOW, free_port, llama_server
from tests.local.sessions import REPLY_TOKENS, assert_plans_are_rare, body_for, drive, request_points, story

GENERATION_PROMPT = 16  # A template ends a prompt with up to this many tokens that the next prompt may not have.


@pytest.mark.parametrize(("format_name", "prompts_every"), [*((name, 12) for name in PATHS), ("openai-chat", None)])
def test_a_long_session_is_accepted_fits_and_stays_cached(format_name, prompts_every, llama, tmp_path):
    script = story(40, prompts_every)
    whole = post(llama, format_name, body_for(format_name, request_points(script)[-1]))
    assert Outcome(whole.status_code, whole.text).is_overflow  # So the template accepts the history.

    with Relay(llama) as relay, Gateway(relay.url, tmp_path / "state", limit=None) as gateway:
        served = drive(gateway, relay, format_name, script)

    assert [outcome.status for outcome in relay.outcomes] == [200] * len(served)
    assert all(0 < outcome.prompt_tokens <= WINDOW - REPLY_TOKENS for outcome in relay.outcomes)
    assert_plans_are_rare(gateway, WINDOW)
    for last, each in pairwise(served):
        # At a new prompt, some templates write the earlier replies differently, pruned or not.
        if not each.is_planned and not each.follows_prompt:
            assert each.outcome.cached_tokens >= last.outcome.prompt_tokens - GENERATION_PROMPT


def test_a_conversations_first_request_leaves_room_for_its_reply(llama, tmp_path):
    lengths = (4, 6, 8, 10, 12, 40)

    with Relay(llama) as relay, Gateway(relay.url, tmp_path / "state", limit=None) as gateway:
        for steps in lengths:
            body = body_for("openai-chat", story(steps, None, seed=2), max_tokens=3000)
            gateway.http.post(PATHS["openai-chat"], json=body, headers={"x-turnfold-conversation": str(steps)})

    assert len(relay.outcomes) == len(lengths)
    assert all(0 < outcome.prompt_tokens <= WINDOW - 3000 for outcome in relay.outcomes)


def test_a_limit_is_lowered_and_follows_a_restart_with_another_model(tmp_path):
    port, points = free_port(), request_points(story(40))
    with Relay(f"http://127.0.0.1:{port}") as relay, Gateway(relay.url, tmp_path / "state", limit="32k") as gateway:
        for family, window, so_far in (("qwen", 12_288, points[-2]), ("gemma", 6144, points[-1])):
            with llama_server(tmp_path, family, window, port=port):
                gateway.http.post(PATHS["openai-chat"], json=body_for("openai-chat", so_far))

            assert f"window of {window:,} tokens, so the limit of 32,000 is lowered" in gateway.output
            assert 0 < relay.outcomes[-1].prompt_tokens <= window - REPLY_TOKENS
    assert len(relay.outcomes) == 2


def test_an_overflow_never_reaches_the_client_of_a_server_that_cannot_be_asked(tmp_path):
    with (
        llama_server(tmp_path, "gemma", WINDOW) as url,
        Relay(url, hides_pages=True) as relay,
        Gateway(relay.url, tmp_path / "state", limit="32k") as gateway,
    ):
        drive(gateway, relay, "openai-chat", story(50))

    (refused,) = [at for at, outcome in enumerate(relay.outcomes) if outcome.is_overflow]
    assert all(0 < outcome.prompt_tokens <= WINDOW - REPLY_TOKENS for outcome in relay.outcomes[refused + 1 :])


def test_a_server_with_a_key_is_reached_directly(tmp_path):
    body, headers = body_for("openai-chat", story(40), max_tokens=1), {"authorization": "Bearer made-up"}
    with (
        llama_server(tmp_path, "qwen", WINDOW, "--api-key", "made-up") as url,
        Gateway(url, tmp_path / "state", limit=None) as gateway,
    ):
        reply = gateway.http.post(PATHS["openai-chat"], json=body, headers=headers)

    assert 0 < Outcome(reply.status_code, reply.text).prompt_tokens < WINDOW
    assert "overflow" not in gateway.output
