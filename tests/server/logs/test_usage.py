"""What each host's log says of its requests: the provider's count, and the time."""

import pytest

from samples import Call, Prompt, Step, write
from tests.server.logs.saving import read, text

SECONDS = 1_800_000_000
DATE = "2027-01-15T08:00:00.000Z"
GREETING = [Prompt("Hello"), Step("Hi")]


def claude_code(tokens):
    usage = {"input_tokens": 1, "cache_read_input_tokens": tokens}
    reply = {"role": "assistant", "content": [text("Hi")], "usage": usage}
    return [
        {"type": "user", "message": {"role": "user", "content": "Hello"}},
        {"type": "assistant", "timestamp": DATE, "message": reply},
    ]


def codex(tokens):
    prompt, reply = write("openai-responses", GREETING)
    count = {
        "type": "token_count",
        "info": {"last_token_usage": {"input_tokens": tokens + 1, "cached_input_tokens": tokens}},
    }
    return [
        {"type": "response_item", "payload": prompt},
        {"type": "response_item", "timestamp": DATE, "payload": reply},
        {"type": "event_msg", "payload": count},
    ]


def pi(tokens):
    prompt, reply = write("pi", GREETING)
    reply |= {"timestamp": SECONDS * 1000, "usage": {"input": 0, "cacheWrite": 1, "cacheRead": tokens, "output": 7}}
    return [{"type": "message", "message": message} for message in (prompt, reply)]


def opencode(tokens):
    prompt, reply = write("opencode", GREETING)
    reply["info"] |= {"time": {"created": SECONDS * 1000}, "tokens": {"input": 1, "cache": {"read": tokens}}}
    return [{"info": {"id": "session"}, "messages": [prompt, reply]}]


def gemini_cli(tokens):
    counts = {"input": tokens + 1, "cached": tokens}
    reply = {"id": "2", "type": "gemini", "content": "Hi", "timestamp": DATE, "tokens": counts}
    return [{"sessionId": "s", "projectHash": "p", "messages": [{"id": "1", "type": "user", "content": "Hi"}, reply]}]


def mini_swe_agent(tokens):
    prompt, reply = write("openai-chat", GREETING)
    reply["extra"] = {
        "timestamp": SECONDS,
        "response": {"usage": {"prompt_tokens": tokens + 1, "prompt_tokens_details": {"cached_tokens": tokens}}},
    }
    return [{"trajectory_format": "mini-swe-agent-1", "messages": [prompt, reply]}]


@pytest.mark.parametrize("host", [claude_code, codex, pi, opencode, gemini_cli, mini_swe_agent])
def test_the_count_and_the_time_of_a_request(host):
    log = read(*host(499))

    assert (log.usage, log.times[1]) == ([(1, 500, 499)], SECONDS)


@pytest.mark.parametrize("count", [499.0, "499"])
def test_a_count_that_another_program_wrote_again(count):
    assert read(*claude_code(count)).usage == [(1, 500, 499)]


def test_counts_end_at_pis_compaction():
    compaction = {"type": "compaction", "summary": "We greeted.", "timestamp": DATE}

    log = read(*pi(499), compaction, *pi(99))

    assert (log.usage, log.billed[1:], log.compactions) == ([(1, 500, 499)], [(3, 100, 99)], [(2, "We greeted.")])


def test_counts_end_where_opencode_first_pruned():
    (export,) = opencode(499)
    later = write("opencode", [Prompt("List"), Step(calls=[Call("c1", "ls", {}, "a")])])
    for message in later:
        message["info"] |= {"time": {"created": (SECONDS + 9) * 1000}}
    later[1]["info"]["tokens"] = {"input": 300}
    next(part for part in later[1]["parts"] if "state" in part)["state"]["time"] = {"compacted": (SECONDS + 5) * 1000}
    export["messages"][0]["info"]["time"] = {"created": SECONDS * 1000}

    log = read(export | {"messages": export["messages"] + later})

    assert (log.usage, log.billed[1:], log.compactions) == ([(1, 500, 499)], [(3, 300, 0)], [(2, None)])


@pytest.mark.parametrize("nonsense", ["soon", None, [], -1e400])
def test_a_count_or_a_time_that_makes_no_sense_is_passed_over(nonsense):
    prompt, reply = claude_code(nonsense)

    log = read(prompt, reply | {"timestamp": nonsense})

    assert (log.usage, log.times) == ([(1, 1, 0)], {})
