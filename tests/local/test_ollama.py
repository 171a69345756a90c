"""Long sessions through the gateway to the real Ollama, which drops what does not fit and answers 200."""

import pytest

from tests.gateway.provider import PATHS
from tests.gateway.support import Gateway, history
from tests.local.relay import HTTP, Relay, post
from tests.local.servers import ollama
from tests.local.sessions import REPLY_TOKENS, assert_plans_are_rare, body_for, drive, story

WINDOWS = {"local": 6144, "other": 8192}


class Server:
    def __init__(self, url, home):
        self.url, self._log = url, home / "server.log"

    @property
    def cuts(self):
        return self._log.read_text().count("truncating input")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ollama(home := tmp_path_factory.mktemp("ollama"), WINDOWS | {"small": 3072}) as url:
        yield Server(url, home)


def test_without_the_gateway_it_cuts_in_silence(server):
    cuts = server.cuts

    reply = post(server.url, "openai-chat", body_for("openai-chat", story(20)))

    assert (reply.status_code, server.cuts) == (200, cuts + 1)


@pytest.mark.parametrize(
    ("format_name", "limit"), [("openai-chat", None), ("anthropic", "32k"), ("openai-responses", None)]
)
def test_a_long_session_is_never_cut(format_name, limit, server, tmp_path):
    cuts = server.cuts

    with Relay(server.url) as relay, Gateway(relay.url, tmp_path / "state", limit=limit) as gateway:
        drive(gateway, relay, format_name, story(20))

    assert server.cuts == cuts
    assert all(0 < outcome.prompt_tokens <= WINDOWS["local"] - REPLY_TOKENS for outcome in relay.outcomes)
    assert_plans_are_rare(gateway, WINDOWS["local"])
    assert ("limit of 32,000 is lowered" in gateway.output) == bool(limit)


def test_each_model_has_the_window_that_its_request_will_get(server, tmp_path):
    loaded_by_another = {"model": "local", "options": {"num_ctx": 16_384}}
    HTTP.post(f"{server.url}/api/generate", json=loaded_by_another).raise_for_status()
    cuts = server.cuts

    with Gateway(server.url, tmp_path / "state", limit=None) as gateway:
        for model, window in WINDOWS.items():
            body = body_for("openai-chat", story(20), model=model, max_tokens=1)
            reply = gateway.http.post(PATHS["openai-chat"], json=body)

            assert f"Ollama runs {model} with a window of {window:,} tokens" in gateway.output
            assert reply.text.endswith("data: [DONE]\n\n")
            assert "usage" not in reply.text
    assert server.cuts == cuts


def test_behind_a_proxy_its_cuts_are_recognised_and_come_to_an_end(server, tmp_path):
    with Relay(server.url, hides_pages=True) as relay, Gateway(relay.url, tmp_path / "state", limit="32k") as gateway:
        for steps in range(28):
            cuts = server.cuts
            was_told = "drop messages silently" in gateway.output
            gateway.ask("openai-chat", history("openai-chat", "proxies", steps), model="small", stream=False)

            assert not was_told or server.cuts == cuts
    assert was_told
