"""What reaches the client, and what the gateway learns on the way."""

import queue
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from tests.gateway.provider import (
    OVERFLOW,
    PATHS,
    Provider,
    answer,
    encoded,
    events_for,
    overflow_in_stream,
    overflow_status,
    responses_events,
    said,
)
from tests.gateway.support import LIMIT, Gateway, body_of, history
from tests.gateway.test_requests import COMPRESSORS
from tests.sweeps import swept

NEARLY_FULL = 24  # This many steps are below the trigger, and well above the target.


def streaming(gateway, format_name, topic):
    return gateway.http.stream("POST", PATHS[format_name], content=body_of(format_name, history(format_name, topic, 1)))


def read_exactly(pieces, size):
    received = b""
    while len(received) < size:
        received += next(pieces)
    return received


@pytest.mark.parametrize(
    ("format_name", "first_events"),
    [
        ("anthropic", 1),
        ("openai-chat", 1),
        ("openai-responses", 2),
        pytest.param("openai-responses", 1, marks=pytest.mark.sweep),
    ],
)
def test_a_slow_stream_is_relayed_as_it_comes(format_name, first_events, gateway, provider, topic):
    """The provider writes no more until the client has had the start. A lone `response.created` comes late."""
    events, has_arrived = list(map(encoded, events_for(PATHS[format_name], 600))), threading.Event()
    start, rest = b"".join(events[:first_events]), b": a comment\r\n\r\n" + b"".join(events[first_events:])

    def slow(exchange):
        exchange.begin()
        exchange.write(start)
        assert has_arrived.wait(30)
        exchange.write(rest)
        exchange.end()

    provider.script = [slow]
    with streaming(gateway, format_name, topic) as reply:
        pieces = reply.iter_raw()
        assert read_exactly(pieces, len(start)) == start
        has_arrived.set()
        assert b"".join(pieces) == rest


def test_a_slow_upstream_holds_up_no_other_request(gateway, provider, topic):
    has_begun, may_answer = threading.Event(), threading.Event()
    provider.script = [lambda exchange: (has_begun.set(), may_answer.wait(30), answer(exchange))]
    waiting = threading.Thread(target=gateway.ask, args=("anthropic", history("anthropic", topic, 1)))
    waiting.start()
    assert has_begun.wait(30)

    assert gateway.ask("anthropic", history("anthropic", topic, 1)).status_code == 200

    assert waiting.is_alive()
    may_answer.set()
    waiting.join()


@pytest.mark.parametrize("status", swept([400, 307, 401, 429, 500, 529], quick=2))
def test_an_error_passes_with_its_headers_and_is_not_retried(status, gateway, provider, topic):
    headers = [("retry-after", "7"), ("location", "/elsewhere"), ("x-new", "a"), ("x-new", "b")]
    provider.script = [lambda exchange: exchange.send_json({"error": {"message": "Not now."}}, status, headers)]

    reply = gateway.ask("anthropic", history("anthropic", topic, NEARLY_FULL))

    assert (reply.status_code, reply.content) == (status, b'{"error": {"message": "Not now."}}')
    assert reply.headers.multi_items() == [
        ("content-type", "application/json"),
        *headers,
        ("transfer-encoding", "chunked"),
    ]
    assert len(provider.seen) == 1
    assert "overflowError" not in gateway.output


@pytest.mark.parametrize("is_midway", swept([True, False]), ids=["midway", "before the reply"])
def test_a_client_that_hangs_up_ends_the_upstream_request(is_midway, gateway, provider, topic):
    hung_up, body = queue.Queue(), body_of("anthropic", history("anthropic", topic, 1))
    has_begun = threading.Event()

    def stall(exchange):
        has_begun.set()
        if is_midway:
            exchange.begin()
            exchange.write(encoded(events_for("/messages", 600)[0]))
        hung_up.put(exchange.wait_for_hang_up())

    provider.script = [stall]
    with closing(HTTPConnection(gateway.url.removeprefix("http://"), timeout=30)) as client:
        client.request("POST", "/v1/messages", body)
        assert has_begun.wait(30)
        if is_midway:
            assert client.getresponse().readline() == b"event: message_start\n"

    assert hung_up.get(timeout=30)
    assert gateway.http.post("/v1/messages", content=body).status_code == 200


def test_a_reply_that_breaks_off_does_not_look_whole(gateway, provider, topic):
    def break_off(exchange):
        exchange.begin()
        exchange.write(encoded(events_for("/messages", 600)[0]))
        exchange.close_connection = True

    provider.script = [break_off]

    with pytest.raises(httpx.RemoteProtocolError):
        gateway.ask("anthropic", history("anthropic", topic, 1))


@pytest.mark.sweep
def test_an_upstream_that_is_down_gives_502_until_it_is_back(tmp_path, topic):
    with socket.socket() as held:  # It refuses connections, and keeps the port from the gateway and from other tests.
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        with Gateway(url := f"http://127.0.0.1:{port}", tmp_path / "state") as gateway:
            down = gateway.ask("anthropic", history("anthropic", topic, 1))
            held.close()
            with Provider(port):
                back = gateway.ask("anthropic", history("anthropic", topic, 1))

    assert (down.status_code, back.status_code) == (502, 200)
    assert f"{url} gave no answer" in down.json()["error"]["message"]


@pytest.mark.parametrize(
    ("format_name", "refuse"),
    [
        *((format_name, overflow_status) for format_name in PATHS),
        ("openai-responses", overflow_in_stream),
        ("openai-chat", lambda exchange: exchange.stream([{"error": OVERFLOW}])),
        ("anthropic", lambda exchange: exchange.send_json({"error": {"type": "request_too_large"}}, 413)),
    ],
)
def test_an_overflow_before_any_output_is_retried_with_a_smaller_view(format_name, refuse, gateway, provider, topic):
    provider.script = [refuse]

    reply = gateway.ask(format_name, history(format_name, topic, NEARLY_FULL))

    refused, retried = provider.seen
    assert retried.tokens < refused.tokens / 2
    assert reply.content == b"".join(map(encoded, events_for(retried.path, retried.tokens)))


def test_a_second_overflow_reaches_the_client(gateway, provider, topic):
    provider.default = overflow_status

    reply = gateway.ask("openai-chat", history("openai-chat", topic, NEARLY_FULL))

    assert (reply.status_code, reply.json(), len(provider.seen)) == (400, {"error": OVERFLOW}, 2)


def test_an_overflow_after_output_is_passed_on_and_shrinks_the_next_request(gateway, provider, topic):
    events = [*responses_events(0, said("I was"))[:2], {"type": "error", **OVERFLOW}]
    provider.script = [lambda exchange: exchange.stream(events)]
    messages = history("openai-responses", topic, NEARLY_FULL)

    assert gateway.ask("openai-responses", messages).content == b"".join(map(encoded, events))
    gateway.ask("openai-responses", messages)

    first, second = provider.seen
    assert second.tokens < first.tokens / 2


def nearly_at_the_limit(encoding):
    """Reports far more tokens than Turnfold counts, in pieces that split the events."""

    def reply(exchange):
        if encoding == "json":
            return exchange.send_json({"usage": {"prompt_tokens": LIMIT - 500}})
        if encoding == "timings":
            return exchange.stream([{"choices": [], "timings": {"cache_n": 9000, "prompt_n": LIMIT - 9500}}])
        content = b"".join(map(encoded, events_for(exchange.seen.path, LIMIT - 500)))
        content = COMPRESSORS.get(encoding, bytes)(content)
        exchange.begin(headers=[("content-encoding", encoding)])
        for start in range(0, len(content), 23):
            exchange.write(content[start : start + 23])
        return exchange.end()

    return reply


@pytest.mark.parametrize(
    ("format_name", "encoding"),
    [
        *((name, "identity") for name in PATHS),
        *(("anthropic", name) for name in COMPRESSORS),
        ("openai-chat", "json"),
        ("openai-chat", "timings"),
    ],
)
def test_the_usage_in_a_reply_corrects_the_count(format_name, encoding, gateway, provider, topic):
    provider.script = [nearly_at_the_limit(encoding)]
    first, second = (history(format_name, topic, steps) for steps in (NEARLY_FULL, NEARLY_FULL + 1))

    gateway.ask(format_name, first)
    gateway.ask(format_name, second)

    assert provider.seen[0].messages == first
    assert provider.seen[1].tokens < provider.seen[0].tokens


def test_a_reply_that_cannot_be_read_is_still_relayed(gateway, provider, topic):
    def garbled(exchange):
        exchange.begin(headers=[("content-encoding", "gzip")])
        exchange.write(b"no gzip")
        exchange.end()

    provider.script = [garbled]

    with streaming(gateway, "anthropic", topic) as reply:
        assert b"".join(reply.iter_raw()) == b"no gzip"
