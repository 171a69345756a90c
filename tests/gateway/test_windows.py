"""How the gateway learns a server's window. `tests/local` does the same with the real llama.cpp and Ollama."""

import random

import anyio
import httpx
import pytest

from tests.gateway.provider import chat_events, encoded
from tests.gateway.support import Gateway, history
from turnfold_server.cli import main
from turnfold_server.gateway.report import Report
from turnfold_server.gateway.windows import Windows


def llama_cpp(window, alias="a.gguf"):
    return {"/props": {"default_generation_settings": {"n_ctx": window}, "model_alias": alias}}


def ollama(window, name="scripted:latest"):
    running = [{"name": "other:latest", "context_length": 2048}, {"name": name, "context_length": window}]
    return {"/api/ps": {"models": running}}


def lm_studio(*instances):
    loaded = [{"id": name, "config": {"context_length": window}} for name, window in instances]
    models = [{"key": "scripted", "max_context_length": 131_072, "loaded_instances": loaded}]
    # It answers 200 for a page that it does not have.
    return {"/props": {"error": "Unexpected endpoint."}, "/api/v1/models": {"models": models}}


class Asking:
    """`Windows` by itself, with the lines that it prints."""

    def __init__(self, provider, stated=None, scheme="http"):
        async def forward(request):
            url = request.url.copy_with(scheme="http")
            sent = httpx.request(request.method, url, headers=request.headers, content=request.content, trust_env=False)
            return httpx.Response(sent.status_code, content=sent.content)

        self.lines, http = [], httpx.AsyncClient(transport=httpx.MockTransport(forward))
        upstream = httpx.URL(f"{provider.url}/v1").copy_with(scheme=scheme)
        self.windows = Windows(http, upstream, lambda _: stated, Report(self.lines.append))

    def window(self, model="scripted", **headers):
        found = anyio.run(self.windows.of, model, headers)
        return found and found.tokens


SERVERS = {
    "llama.cpp": llama_cpp(8000),
    "llama.cpp as a router": {
        "/props": {"role": "router", "default_generation_settings": {"n_ctx": 0}},
        "/props?model=scripted": llama_cpp(8000)["/props"],
    },
    "Ollama": ollama(8000),
    "vLLM": {"/v1/models": {"data": [{"id": "x", "max_model_len": 4000}, {"id": "scripted", "max_model_len": 8000}]}},
    "vLLM with an adapter": {
        "/v1/models": {"data": [{"id": "base", "max_model_len": 8000}, {"id": "scripted", "max_model_len": None}]}
    },
    "LM Studio": lm_studio(("scripted", 8000)),
    "LM Studio before 0.4": {
        "/api/v0/models": {"data": [{"id": "scripted", "state": "loaded", "loaded_context_length": 8000}]}
    },
}


@pytest.mark.parametrize(("stated", "window"), [(None, 8000), (32_000, 8000), (6000, 6000)])
@pytest.mark.parametrize("server", SERVERS)
def test_the_window_is_the_one_that_is_loaded_unless_the_users_is_smaller(server, stated, window, provider):
    provider.pages, asking = SERVERS[server], Asking(provider, stated)

    assert [asking.window(), asking.window()] == [window, window]
    (line,) = asking.lines
    assert line.startswith(f"turnfold: {server.split()[0]}")
    assert ("32,000 is lowered" in line) == (stated == 32_000)


@pytest.mark.parametrize("page", [[1], {"models": [1]}, {"data": [{"id": "scripted", "max_model_len": "many"}]}])
def test_an_upstream_that_is_no_known_server_is_asked_once(page, provider):
    provider.pages = dict.fromkeys(["/props", "/v1/models", "/api/v1/models", "/api/v0/models"], page)
    asking = Asking(provider, 32_000)

    assert [asking.window(), asking.window()] == [32_000, 32_000]
    assert len(provider.asked) == len({seen.path for seen in provider.asked})


def test_a_hosted_provider_is_asked_nothing_if_a_limit_is_given(provider):
    assert (Asking(provider, 32_000, "https").window(), provider.asked) == (32_000, [])


def test_the_window_follows_a_restart_and_holds_while_the_server_is_away(provider):
    asking, windows = Asking(provider), []
    for provider.pages in ({"/props": 503}, llama_cpp(8000), {"/props": 503}, llama_cpp(4000, "b.gguf"), ollama(6000)):
        windows.append(asking.window())

    assert windows == [None, 8000, 8000, 4000, 6000]


def test_a_server_is_asked_with_the_requests_key(provider):
    page = llama_cpp(8000)["/props"]
    provider.pages = {"/props": lambda seen: page if seen.headers["authorization"] == "Bearer made-up" else 401}
    asking = Asking(provider)

    assert not anyio.run(asking.windows.is_mute)
    assert [asking.window(), asking.window(authorization="Bearer made-up"), asking.window()] == [None, 8000, 8000]


@pytest.mark.parametrize("before", [ollama(8000, "another:7b"), ollama(64_000)], ids=["unloaded", "loaded otherwise"])
def test_ollama_is_made_to_load_the_model_as_the_request_would(before, provider):
    def load(seen):
        provider.pages |= ollama(4096, seen.json["model"] + ":latest")
        return {"done": True}

    provider.pages, asking = before | {"/api/generate": load}, Asking(provider)

    assert [asking.window(), asking.window()] == [4096, 4096]
    assert [seen.method for seen in provider.asked].count("POST") == 1


def test_lm_studio_is_asked_until_it_has_loaded_the_model(provider):
    asking, windows = Asking(provider), []
    for provider.pages in (lm_studio(), lm_studio(("scripted", 8000)), lm_studio()):
        windows.append(asking.window())

    assert windows == [None, 8000, 8000]


@pytest.mark.parametrize(
    ("count", "is_cut"),
    [
        (lambda sent, noise: min(sent, 4096 - noise), True),
        (lambda sent, noise: sent // 2 + noise, False),
        (lambda sent, noise: sent if sent <= 5000 else 500 + noise, False),
        (lambda sent, noise: min(sent, 5000 + sent // 20), False),
        (lambda sent, noise: 100, False),
    ],
    ids=["dropped", "a thrifty vocabulary", "cached tokens left out", "old reasoning left out", "a placeholder"],
)
def test_only_counts_that_stall_near_their_greatest_lower_the_limit(count, is_cut, provider):
    asking, noise = Asking(provider, 32_000), random.Random(1)

    for sent in range(500, 27_000, 500):
        asking.windows.observe("scripted", sent, count(sent, noise.randrange(500)))

    assert 3600 < asking.window() <= 4096 if is_cut else asking.window() == 32_000
    assert len(asking.lines) == is_cut


@pytest.mark.sweep
def test_a_server_that_drops_messages_and_tells_no_window_ends_up_dropping_none(provider, tmp_path):
    provider.default = lambda exchange: exchange.send_json(
        {"usage": {"prompt_tokens": min(exchange.seen.tokens, 6000)}}
    )
    with Gateway(provider.url, tmp_path / "state", limit=64_000) as gateway:
        for steps in range(50):
            gateway.ask("openai-chat", history("openai-chat", "cuts", steps))

    assert max(seen.tokens for seen in provider.seen[-15:]) < 6000
    assert "drop messages silently" in gateway.output
    assert "cached" not in gateway.output


def test_without_a_limit_requests_fit_and_a_stream_has_only_the_usage_that_was_asked_for(provider, tmp_path):
    provider.pages, messages = ollama(8000), history("openai-chat", "streams", 30)
    with Gateway(provider.url, tmp_path / "state", "--reserve", "9k", limit=None) as gateway:
        plain = gateway.ask("openai-chat", messages, stream_options={"other": 1})
        with_usage = gateway.ask("openai-chat", messages, stream_options={"include_usage": True})

    first = provider.seen[0]
    text, _, done = map(encoded, chat_events(first.tokens, "Done."))
    assert first.tokens < 4000
    assert first.json["stream_options"] == {"other": 1, "include_usage": True}
    assert plain.content == text + done
    assert b"prompt_tokens" in with_usage.content


def test_a_limit_is_needed_for_an_upstream_that_cannot_be_asked(provider, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    flags = ["--port", "0", "--state-dir", str(tmp_path), "--tokenizer", "estimate"]

    assert main(["gateway", "--upstream", provider.url, *flags]) == 2
    assert "Give --limit" in capsys.readouterr().err
