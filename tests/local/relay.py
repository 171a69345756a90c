"""Stands between the gateway and a real server, and notes what the server made of each request."""

import json
import re
from typing import NamedTuple

import httpx

from tests.gateway.provider import PATHS, Exchange, Provider

REPLY_LIMITS = {"openai-chat": "max_tokens", "anthropic": "max_tokens", "openai-responses": "max_output_tokens"}
HTTP = httpx.Client(trust_env=False, timeout=300, headers={"connection": "close"})


class Outcome(NamedTuple):
    status: int
    text: str

    @property
    def is_overflow(self):
        return "exceed_context_size_error" in self.text

    @property
    def prompt_tokens(self):
        whole = self._last("prompt_tokens") or self._last("cache_n") + self._last("prompt_n")
        return whole or self._last("input_tokens") + self._last("cache_read_input_tokens")

    @property
    def cached_tokens(self):
        return max(map(self._last, ("cache_n", "cached_tokens", "cache_read_input_tokens")))

    def _last(self, field):
        return int([0, *re.findall(rf'"{field}":(\d+)', self.text)][-1])


def post(url, format_name, body):
    """The reply is cut to one token, because a tiny model would use all of its room."""
    body = body | {REPLY_LIMITS[format_name]: 1}
    return HTTP.post(url + PATHS[format_name], json=body)


class _Passing(Exchange):
    def do_POST(self):
        body, relay = self.rfile.read(int(self.headers.get("content-length", 0))), self.server
        if format_name := {path: name for name, path in PATHS.items()}.get(self.path):
            reply = post(relay.upstream, format_name, json.loads(body))
            relay.outcomes.append(Outcome(reply.status_code, reply.text))
        elif relay.hides_pages:
            reply = httpx.Response(404, json={})
        else:
            reply = HTTP.request(self.command, relay.upstream + self.path, content=body)
        self.begin(reply.status_code, reply.headers["content-type"])
        self.write(reply.content)
        self.end()

    do_GET = do_POST


class Relay(Provider):
    def __init__(self, upstream, *, hides_pages=False):
        """With `hides_pages`, it passes on only requests for the model, as a proxy might."""
        super().__init__()
        self.hides_pages = hides_pages
        self.RequestHandlerClass, self.upstream, self.outcomes = _Passing, upstream, []
