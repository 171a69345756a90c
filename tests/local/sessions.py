"""A coding agent's session, as the requests that its program would make."""

import re
from typing import NamedTuple

import samples
from tests.gateway.provider import PATHS
from tests.local.relay import REPLY_LIMITS, Outcome

REPLY_TOKENS = 1000


class Served(NamedTuple):
    outcome: Outcome  # The server's, to the last request that the gateway made for this one.
    is_planned: bool
    follows_prompt: bool


def story(steps, prompts_every=12, seed=1):
    """It has no reasoning, since a sample's is signed as a hosted provider's is."""
    return samples.story(seed, steps, prompts_every=prompts_every, reasoning=False)


def body_for(format_name, script, messages=None, **fields):
    """The script's first entry is its system prompt, which Anthropic's API takes beside the messages."""
    messages = messages or samples.write(format_name, script)
    body = {"model": "local", "stream": True, REPLY_LIMITS[format_name]: REPLY_TOKENS, **fields}
    if format_name == "anthropic":
        body["system"] = script[0].text
    return body | {"input" if format_name == "openai-responses" else "messages": messages}


def request_points(script):
    """Each start of the script after which the model is called."""
    return [script[:end] for end, entry in enumerate(script) if isinstance(entry, samples.Step)]


def drive(gateway, relay, format_name, script, **fields):
    """Sends the whole session. No error may reach the client."""
    served = []
    for so_far in request_points(script):
        plans = gateway.output.count(": pruned")
        reply = gateway.http.post(PATHS[format_name], json=body_for(format_name, so_far, **fields))
        assert reply.status_code == 200, f"request {len(served)}: {reply.text}"
        is_planned = gateway.output.count(": pruned") > plans
        served.append(Served(relay.outcomes[-1], is_planned, isinstance(so_far[-1], samples.Prompt)))
    return served


def assert_plans_are_rare(gateway, window):
    """Each costs a cache miss, so on average it must last while the history grows by a quarter of the window."""
    sizes = [int(size.replace(",", "")) for size in re.findall(r": pruned (\S+) tokens", gateway.output)]
    assert len(sizes) >= 2
    assert (sizes[-1] - sizes[0]) / (len(sizes) - 1) >= window / 4
