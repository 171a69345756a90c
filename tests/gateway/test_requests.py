"""What reaches the provider."""

import base64
import gzip
import json
import random
import zlib

import brotli
import pytest

import samples
from tests.gateway.provider import PATHS
from tests.gateway.support import FITS, LIMIT, TOO_LONG, Gateway, body_of, history, stored_bytes
from tests.sweeps import swept
from turnfold_server.gateway.compression import Decoder, TooLarge, zstd
from turnfold_server.gateway.proxy import MAX_REQUEST_BYTES
from turnfold_server.gateway.report import Report

COMPRESSORS = {"zstd": zstd.compress, "gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress}


@pytest.mark.parametrize("format_name", PATHS)
def test_a_request_that_fits_goes_out_byte_for_byte(format_name, gateway, provider, topic):
    messages = history(format_name, topic, FITS)

    gateway.ask(format_name, messages)

    assert provider.seen[0].body == body_of(format_name, messages)


@pytest.mark.parametrize("format_name", PATHS)
def test_pruning_changes_only_the_messages_and_never_the_tools(format_name, gateway, provider, topic):
    others = b'"tools":[ {"name": "lookup"} ],"seed":12345678901234567890123,"new":{"b": 1.50, "a": "\\u00e9"}}'
    sent = body_of(format_name, messages := history(format_name, topic, TOO_LONG))[:-1] + b"," + others

    gateway.http.post(PATHS[format_name], content=sent)

    (seen,) = provider.seen
    assert seen.messages != messages
    assert seen.body.endswith(others)
    assert list(seen.json) == list(json.loads(sent))


def test_every_end_to_end_header_passes_and_none_is_added(gateway, provider, topic):
    headers = [("authorization", "Bearer made-up"), ("x-new", "1"), ("x-new", "2"), ("anthropic-beta", "a,b")]
    request = gateway.http.build_request(
        "POST",
        "/v1/messages?beta=true&q=a%2Fb",
        content=body_of("anthropic", history("anthropic", topic, TOO_LONG)),
        headers=[*headers, ("connection", "keep-alive, x-this-hop"), ("x-this-hop", "1")],
    )
    for name in ("accept", "accept-encoding", "user-agent"):
        del request.headers[name]

    gateway.http.send(request)

    (seen,) = provider.seen
    assert seen.path == "/v1/messages?beta=true&q=a%2Fb"
    own = [("host", provider.url.removeprefix("http://")), ("content-length", str(len(seen.body)))]
    assert sorted((name.lower(), value) for name, value in seen.headers.items()) == sorted(headers + own)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/embeddings", b'{"input": ["text"]}'),
        ("/v1/responses", b'{"input": "Hello"}'),
        ("/v1/messages", b'{"messages": [{"role": "user", '),
        ("/v1/messages", b'{"messages": [{"role": "user", "content": "\xff"}]}'),
        ("/v1/messages", b'{"messages": [1, null]}'),
        ("/v1/messages", b'{"messages": [{"role": "user", "content": "Hi"}], "max_tokens": -5}'),
        ("/v1/chat/completions", b'{"messages": [' + b"[" * 5000 + b"]" * 5000 + b"]}"),
        ("/v1/chat/completions", b""),
        ("/v1/messages", body_of("anthropic", history("anthropic", "bytes", TOO_LONG))[:-1] + b', "\xff": 1}'),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_what_holds_no_history_is_left_for_the_provider_to_judge(path, body, gateway, provider):
    assert gateway.http.post(path, content=body).status_code == 200
    assert (provider.seen[0].path, provider.seen[0].body) == (path, body)


def test_a_history_that_the_provider_keeps_is_not_pruned(gateway, provider, topic):
    messages = history("openai-responses", topic, TOO_LONG)

    gateway.ask("openai-responses", messages, previous_response_id="resp_0")

    assert provider.seen[0].messages == messages
    assert "not pruned, because the provider keeps its history" in gateway.output


def test_why_requests_are_not_pruned_is_said_once_and_they_are_in_the_total():
    report = Report((lines := []).append)

    report.passed("it is odd")
    report.passed("it is odd")
    report.total()

    assert lines == [
        "turnfold: A request was not pruned, because it is odd.",
        "turnfold: 2 requests, 0 plans, 2 that could not be pruned; 0 tokens sent in place of 0",
    ]


def test_a_credential_in_a_warning_is_masked():
    report, key = Report((lines := []).append), "ghp_" + "a1B2c3" * 6

    report.warn("a-key", f"Expected a role, not {key}, in postgresql://me:hunter2@127.0.0.1/db")

    assert "Expected a role" in lines[0]
    assert key not in lines[0]
    assert "hunter2" not in lines[0]


def test_half_a_surrogate_pair_does_not_stop_the_pruning(gateway, provider, topic):
    gateway.ask("anthropic", history("anthropic", topic, TOO_LONG, prompt="Cut \ud83d short"))

    assert provider.seen[0].tokens < LIMIT


@pytest.mark.parametrize(
    ("format_name", "field", "value"),
    [
        ("anthropic", "max_tokens", 9000),
        ("anthropic", "max_tokens", 10 * LIMIT),
        ("openai-chat", "max_tokens", 9000.0),
        ("anthropic", "system", "Keep to the rule. " * 2000),
        ("openai-chat", "max_completion_tokens", 9000),
        ("openai-chat", "tools", [{"type": "function", "function": {"name": "a", "description": "It acts. " * 3000}}]),
        ("openai-responses", "max_output_tokens", 9000),
        ("openai-responses", "instructions", "Keep to the rule. " * 2000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_reserve_and_the_overhead_are_read_from_the_body(format_name, field, value, gateway, provider, topic):
    plain, crowded = history(format_name, f"{topic} plain", 26), history(format_name, topic, 26)

    gateway.ask(format_name, plain)
    gateway.ask(format_name, crowded, **{field: value})

    assert provider.seen[0].messages == plain
    assert provider.seen[1].messages != crowded


@pytest.mark.parametrize("encoding", swept(COMPRESSORS))
def test_a_compressed_request_is_pruned_or_else_passed_still_compressed(encoding, gateway, provider, topic):
    bodies = (body_of("openai-responses", history("openai-responses", topic, steps)) for steps in (FITS, TOO_LONG))
    short, long = map(COMPRESSORS[encoding], bodies)

    for body in (short, long):
        gateway.http.post("/v1/responses", content=body, headers={"content-encoding": encoding})

    passed, pruned = provider.seen
    assert (passed.body, passed.headers["content-encoding"]) == (short, encoding)
    assert pruned.headers["content-encoding"] is None
    assert pruned.messages
    assert pruned.tokens < LIMIT


@pytest.mark.parametrize("encoding", ["zstd", "compress"])
def test_a_body_that_cannot_be_decoded_is_passed_on(encoding, gateway, provider):
    gateway.http.post("/v1/responses", content=b"not compressed", headers={"content-encoding": encoding})

    assert provider.seen[0].body == b"not compressed"


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_decoding_stops_at_its_bound(encoding):
    body = COMPRESSORS[encoding](b" " * 100_000)

    assert len(Decoder(encoding).decode(body, 100_000)) == 100_000
    with pytest.raises(TooLarge):
        Decoder(encoding).decode(body, 99_999)


@pytest.mark.parametrize("encoding", swept(["zstd", "identity"]))
def test_the_size_limit_holds_before_and_after_decompression(encoding, gateway, provider):
    mebibyte = zstd.compress(b" " * 2**20) if encoding == "zstd" else b" " * 2**20
    pieces = (mebibyte for _ in range(MAX_REQUEST_BYTES // 2**20 + 1))

    reply = gateway.http.post("/v1/responses", content=pieces, headers={"content-encoding": encoding})

    assert (reply.status_code, provider.seen) == (413, [])
    assert "200 MiB" in reply.json()["error"]["message"]


@pytest.mark.sweep
def test_the_providers_size_cap_is_for_what_goes_out(gateway, provider, topic):
    """The images are few tokens, so only their bytes call for a plan."""
    picture = samples.screenshot(1)
    images = [samples.Image(picture.data + random.Random(number).randbytes(3_200_000)) for number in range(8)]
    calls = [samples.Call(f"call_{n}", "look", {}, "Seen.", images=[image]) for n, image in enumerate(images)]
    messages = samples.write("anthropic", [samples.Prompt(topic), *(samples.Step(calls=[call]) for call in calls)])
    assert len(body_of("anthropic", messages)) > 32 * 2**20

    assert gateway.ask("anthropic", messages).status_code == 200

    assert len(provider.seen[0].body) < 32_000_000
    assert base64.b64encode(images[-1].data) in provider.seen[0].body


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://page.example"},
        {"origin": "null"},
        {"host": "page.example"},
        {"host": "localhost.example"},
        {"sec-fetch-site": "cross-site"},
    ],
    ids=str,
)
def test_a_request_from_a_web_page_is_refused(headers, gateway, provider):
    assert (gateway.http.get("/v1/models", headers=headers).status_code, provider.seen) == (403, [])


def test_an_offer_of_http_2_is_ignored(gateway, provider, topic):
    """Java's client makes one on every cleartext connection."""
    headers = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAEAAEAA"}

    gateway.ask("openai-chat", messages := history("openai-chat", topic, 1), headers)

    assert (provider.seen[0].messages, provider.seen[0].headers["upgrade"]) == (messages, None)


def test_a_websocket_upgrade_is_answered_with_426(gateway, provider):
    headers = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}

    assert (gateway.http.get("/v1/responses", headers=headers).status_code, provider.seen) == (426, [])


@pytest.mark.sweep
def test_the_path_is_added_to_the_upstreams_and_cannot_leave_it(provider, tmp_path):
    with Gateway(f"{provider.url}/openai/", tmp_path / "state") as gateway:
        gateway.http.get("/v1/models/a%2Fb", headers={"host": "localhost:1"})
        gateway.http.get("/", extensions={"target": b"//other/v1"})
        targets = (b"/../admin", b"/%2e%2e/admin", provider.url.encode(), b"/v1/models#part")
        statuses = {gateway.http.get("/", extensions={"target": target}).status_code for target in targets}

    assert [seen.path for seen in provider.seen] == ["/openai/v1/models/a%2Fb", "/openai//other/v1"]
    assert statuses == {400}


def test_no_credential_is_stored_or_printed(gateway, provider, topic):
    secret = "sk-made-up-0123456789"
    headers = {"authorization": f"Bearer {secret}", "x-api-key": secret, "cookie": secret}
    provider.script = [lambda exchange: exchange.send_json({"error": f"Incorrect API key: {secret}"}, 401)]

    for steps in (TOO_LONG, TOO_LONG + 1):
        gateway.ask("anthropic", history("anthropic", topic, steps), headers, path=f"?key={secret}")

    assert provider.seen[1].headers["x-api-key"] == secret
    assert secret not in gateway.output
    assert not any(secret.encode() in content for content in stored_bytes(gateway.state_dir).values())
