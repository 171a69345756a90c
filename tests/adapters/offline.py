"""Keeps the frameworks off the network."""

import os
import sys

LOOPBACK = "127.0.0.1"
_LITELLM_FILES = ("ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "MODEL_COST_MAP", "POLICY_TEMPLATES")
SWITCHES = {
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LITELLM_MODE": "PRODUCTION",  # in any other, it reads .env files
    "NO_PROXY": LOOPBACK,
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
} | {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_FILES}


def go_offline():
    os.environ.update(SWITCHES)
    sys.addaudithook(_refuse_other_hosts)


def _refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in (LOOPBACK, LOOPBACK.encode()):
        print(f"A test tried to reach {arguments[0]}", file=sys.stderr)
        raise ConnectionError("The tests stay on loopback")
