"""The official SDKs, streaming through the gateway, on a task of more than twice the window."""

from itertools import pairwise

import pytest

from tests.gateway.provider import PATHS, overflow_in_stream
from tests.gateway.support import LIMIT, TOO_LONG, history
from tests.provider_types import assert_provider_accepts

pytestmark = pytest.mark.sweep


@pytest.fixture
def ask(gateway, monkeypatch):
    """Streams one reply with a format's SDK, and gives its text."""
    import anthropic
    import openai

    monkeypatch.setenv("no_proxy", "*")
    gpt = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="made-up", max_retries=0)
    claude = anthropic.Anthropic(base_url=gateway.url, api_key="made-up", max_retries=0)

    def ask(format_name, messages):
        if format_name == "anthropic":
            with claude.messages.stream(model="scripted", max_tokens=100, messages=messages) as stream:
                return "".join(stream.text_stream)
        if format_name == "openai-chat":
            chunks = gpt.chat.completions.create(model="scripted", messages=messages, stream=True)
            return "".join(choice.delta.content for chunk in chunks for choice in chunk.choices)
        with gpt.responses.stream(model="scripted", input=messages) as stream:
            return stream.get_final_response().output_text

    with gpt, claude:
        yield ask


@pytest.mark.parametrize("format_name", PATHS)
def test_a_long_task_fits_and_its_views_only_grow_between_plans(format_name, ask, gateway, provider, topic):
    plans_before = gateway.output.count(": pruned")

    answers = {ask(format_name, history(format_name, topic, steps)) for steps in range(0, 101, 5)}

    views = [seen.messages for seen in provider.seen]
    assert answers == {"Done."}
    assert len(str(history(format_name, topic, 100))) > 2 * 4 * LIMIT
    assert max(seen.tokens for seen in provider.seen) < LIMIT
    rewrites = sum(later[: len(earlier)] != earlier for earlier, later in pairwise(views))
    assert 2 <= rewrites == gateway.output.count(": pruned") - plans_before <= 6
    assert_provider_accepts(format_name, views)


def test_an_sdk_sees_nothing_of_an_overflow_that_was_retried(ask, provider, topic):
    provider.script = [overflow_in_stream]

    assert ask("openai-responses", history("openai-responses", topic, TOO_LONG // 2)) == "Done."
    assert len(provider.seen) == 2
