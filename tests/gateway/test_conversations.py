"""Which conversation a request belongs to, and what happens when Turnfold fails."""

import copy
import json
import re
import shlex
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import samples
from tests.gateway.support import FITS, LIMIT, TOO_LONG, Gateway, body_of, chat, history, stored_content
from tests.sweeps import swept


def begins_with(later, earlier):
    return later.messages[: len(earlier.messages)] == earlier.messages


def transcript(seen):
    return Path(re.search(r"/[^\s\"]*transcript\.md", seen.body.decode())[0]).read_text()


def with_cache_marker(messages):
    """As Claude Code does, the last block is marked, and a lone text that is not marked is a plain string."""
    marked = copy.deepcopy(messages)
    marked[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    if len(marked) > 1:
        marked[0]["content"] = marked[0]["content"][0]["text"]
    return marked


def test_two_conversations_that_begin_alike_are_kept_apart(gateway, provider, topic):
    for steps in (0, 1, FITS, TOO_LONG, TOO_LONG + 1):
        for name in ("apples", "pears"):
            gateway.ask("openai-chat", history("openai-chat", name, steps, prompt=topic))

    apples, pears, more_apples, more_pears = provider.seen[-4:]
    assert begins_with(more_apples, apples)
    assert begins_with(more_pears, pears)
    assert ("apples" in transcript(apples), "pears" in transcript(apples)) == (True, False)
    assert ("apples" in transcript(pears), "pears" in transcript(pears)) == (False, True)


@pytest.mark.sweep
def test_a_pause_longer_than_the_cache_lasts_brings_a_plan_forward(provider, tmp_path):
    messages = history("openai-chat", "pauses", TOO_LONG)
    with Gateway(provider.url, tmp_path / "state", "--cache-minutes", "1e-9", "--limit", "46k") as gateway:
        gateway.ask("openai-chat", messages[:-2])
        gateway.ask("openai-chat", messages)

    assert provider.seen[0].messages == messages[:-2]
    assert "(cache-expired)" in gateway.output


@pytest.mark.sweep
def test_views_hold_across_a_restart_and_a_new_token(provider, tmp_path):
    hosts = [
        ("openai-chat", {}),
        ("openai-responses", {"thread-id": "one"}),
        ("anthropic", {"x-claude-code-session-id": "one"}),
    ]
    outputs = []
    for steps in (TOO_LONG, TOO_LONG + 3):
        with Gateway(provider.url, tmp_path / "state") as gateway:
            for format_name, headers in hosts:
                token = {"authorization": f"Bearer {steps if headers else 'the same'}"}
                gateway.ask(format_name, history(format_name, "restarts", steps), headers | token)
        outputs.append(gateway.output)

    assert all(map(begins_with, provider.seen[3:], provider.seen[:3]))
    assert re.search(r"codex-one: pruned 2\d,\d{3} tokens to \d,\d{3} \(trigger\)", outputs[0])
    assert re.search(r"3 requests, 3 plans; 1\d,\d{3} tokens sent in place of [678]\d,\d{3}\n$", outputs[0])
    assert "3 requests, 0 plans" in outputs[1]


@pytest.mark.parametrize(
    "rewritten",
    [with_cache_marker, lambda messages: [*messages, {"role": "user", "content": f"{len(messages)} so far."}]],
    ids=["cache markers", "a fresh reminder"],
)
def test_a_conversation_is_recognised_though_its_host_rewrites_the_end(rewritten, gateway, topic):
    for steps in (0, 1, 2, 3, 4, TOO_LONG - 3, TOO_LONG - 2, TOO_LONG - 1, TOO_LONG):
        gateway.ask("anthropic", rewritten(history("anthropic", topic, steps)))
    output, folders = gateway.output, set(gateway.state_dir.iterdir())

    for steps in range(TOO_LONG + 1, TOO_LONG + 4):
        gateway.ask("anthropic", rewritten(history("anthropic", topic, steps)))

    assert (gateway.output, set(gateway.state_dir.iterdir())) == (output, folders)


@pytest.mark.parametrize(("format_name", "role"), [("openai-chat", "system"), ("openai-responses", "developer")])
@pytest.mark.parametrize("place", ["first", "before the last"])
def test_a_clock_in_a_system_message_makes_no_new_conversation(place, format_name, role, gateway, provider, topic):
    output = gateway.output
    for steps in range(TOO_LONG):
        messages = samples.write(format_name, chat(topic, steps))
        clock = {"role": role, "content": f"It is 12:{steps:02}."}
        messages.insert(0 if place == "first" else -1, clock)
        gateway.ask(format_name, messages)

    assert len(set(re.findall(r"(\S+): pruned", gateway.output.removeprefix(output)))) == 1
    assert provider.seen[-1].messages[0 if place == "first" else -2] == clock
    assert provider.seen[-1].tokens < len(json.dumps(messages)) / 8


@pytest.mark.parametrize(
    ("parent", "fork"),
    [
        ({"thread-id": "P"}, {"thread-id": "F", "x-codex-turn-metadata": '{"forked_from_thread_id": "P"}'}),
        ({"thread-id": "P"}, {"thread-id": "F", "session-id": "P", "x-codex-parent-thread-id": "P"}),
        ({"x-claude-code-session-id": "P"}, {"x-claude-code-session-id": "P", "x-claude-code-agent-id": "F"}),
    ],
    ids=["fork", "subagent", "claude-code"],
)
def test_a_fork_that_its_host_declares_starts_from_its_parents_view(parent, fork, gateway, provider, topic):
    def named(headers):
        return {name: re.sub("[PF]", rf"{topic}\g<0>", value) for name, value in headers.items()}

    for steps in (TOO_LONG, TOO_LONG + 4):
        gateway.ask("anthropic", history("anthropic", topic, steps), named(parent))
    messages = [*history("anthropic", topic, TOO_LONG + 1), {"role": "user", "content": "Try another way."}]

    gateway.ask("anthropic", messages, named(fork))

    assert begins_with(provider.seen[2], provider.seen[0])


def test_a_program_can_name_a_conversation_whose_start_it_drops(gateway, topic):
    output, messages = gateway.output, samples.write("openai-chat", chat(topic, TOO_LONG + 5))

    for start in range(0, 10, 2):
        gateway.ask("openai-chat", messages[start : start + 2 * TOO_LONG + 1], {"x-turnfold-conversation": topic})

    assert re.findall(r"(\S+): pruned", gateway.output.removeprefix(output)) == [f"named-{topic}"]


def test_a_pin_counts_the_system_message(provider, tmp_path):
    messages = [{"role": "system", "content": "Be brief."}, *history("openai-chat", "pins", TOO_LONG)]
    with Gateway(provider.url, tmp_path / "state", "--pin", "0", "--pin", "5") as gateway:
        gateway.ask("openai-chat", messages)

    sent = provider.seen[0].body.decode()
    assert [index for index in (0, 3, 5, 7) if json.dumps(messages[index]["content"])[1:-1] in sent] == [0, 5]


def test_a_subagent_has_a_conversation_of_its_own(gateway, provider, topic):
    session = {"x-claude-code-session-id": topic}

    gateway.ask("anthropic", history("anthropic", "parent", TOO_LONG), session)
    gateway.ask("anthropic", history("anthropic", "child", TOO_LONG), session | {"x-claude-code-agent-id": "a1"})

    assert "parent 0" not in transcript(provider.seen[1])
    assert f"{topic}/a1: pruned" in gateway.output


@pytest.mark.parametrize(
    ("id_header", "marks"),
    [
        ("x-claude-code-session-id", {"x-claude-code-request-class": "auxiliary"}),
        ("x-claude-code-session-id", {}),
        ("thread-id", {"x-codex-turn-metadata": json.dumps({"request_kind": "memory"})}),
        ("thread-id", {"x-openai-subagent": "guardian"}),
    ],
)
def test_a_side_request_passes_byte_for_byte_and_changes_nothing(id_header, marks, gateway, provider, topic):
    gateway.ask("anthropic", history("anthropic", topic, TOO_LONG), {id_header: topic}, tools=[{"name": "lookup"}])
    stored, to_classify = stored_content(gateway.state_dir), history("anthropic", "whether it is safe", TOO_LONG)

    gateway.ask("anthropic", to_classify, {id_header: topic} | marks)

    assert provider.seen[1].body == body_of("anthropic", to_classify)
    assert stored_content(gateway.state_dir) == stored


def test_claude_codes_web_search_is_a_side_request(gateway, provider, topic):
    session, search = {"x-claude-code-session-id": topic}, {"type": "web_search_20250305", "name": "web_search"}
    gateway.ask("anthropic", history("anthropic", topic, 1), session, tools=[{"name": "lookup"}])
    stored = stored_content(gateway.state_dir)

    gateway.ask("anthropic", [{"role": "user", "content": "Search for rivers."}], session, tools=[search])

    assert stored_content(gateway.state_dir) == stored


def test_requests_of_one_conversation_that_come_together_share_a_plan(gateway, provider, topic):
    histories = [history("anthropic", topic, TOO_LONG) for _ in range(4)]
    plans_before = gateway.output.count(": pruned")

    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda messages: gateway.ask("anthropic", messages), histories))

    assert [seen.body for seen in provider.seen] == [provider.seen[0].body] * 4
    assert gateway.output.count(": pruned") == plans_before + 1


def test_the_hosts_own_summary_is_asked_of_the_view(gateway, provider, topic):
    messages, headers = history("openai-responses", topic, TOO_LONG), {"thread-id": topic}
    gateway.ask("openai-responses", messages, headers)
    prompt = {"role": "user", "content": "Summarise."}

    kind = {"x-codex-turn-metadata": json.dumps({"request_kind": "compaction"})}
    gateway.ask("openai-responses", [*messages, prompt], headers | kind)

    assert provider.seen[1].messages == [*provider.seen[0].messages, prompt]


@pytest.mark.parametrize("recovery", swept(["files", "command"]))
@pytest.mark.parametrize("steps", swept([TOO_LONG, FITS]))
def test_after_codexs_own_summary_the_model_is_told_where_all_of_it_is(steps, recovery, provider, tmp_path):
    rules, thread = {"type": "message", "role": "developer", "content": "Be brief."}, {"thread-id": "one"}
    messages = [rules, *history("openai-responses", "summaries", steps + 2)]
    summary = [rules, messages[1], {"type": "compaction", "encrypted_content": "opaque"}]
    kind = {"x-codex-turn-metadata": json.dumps({"request_kind": "compaction"})}
    with Gateway(provider.url, tmp_path / "state", "--recovery", recovery) as first:
        first.ask("openai-responses", messages[:-4], thread)
        for _ in range(2):
            first.ask("openai-responses", [*messages, {"role": "user", "content": "Summarise."}], thread | kind)
    with Gateway(provider.url, tmp_path / "state", "--recovery", recovery) as gateway:
        gateway.ask("openai-responses", summary, thread)

    assert provider.seen[2].tokens < LIMIT
    note = (sent := provider.seen[-1].messages).pop(1)["content"][0]["text"]
    assert sent == summary
    if recovery == "files":
        assert all(messages[index]["output"] in transcript(provider.seen[-1]) for index in (3, -1))
    else:
        search = shlex.split(re.search("finds ids: (.*) WORDS", note)[1])
        assert re.match(r"h\d{15}", subprocess.check_output([*search, "river"], text=True))
    assert first.output.count("Codex wrote its own summary") == 1


def test_a_summary_that_the_user_asked_for_brings_no_warning(gateway, topic):
    messages, headers = history("openai-responses", topic, FITS), {"thread-id": topic}
    gateway.ask("openai-responses", messages, headers)
    output, kind = gateway.output, {"request_kind": "compaction", "compaction": {"trigger": "manual"}}

    gateway.ask("openai-responses", messages, headers | {"x-codex-turn-metadata": json.dumps(kind)})

    assert gateway.output == output


def test_only_codex_is_told_that_the_usage_includes_its_reasoning(gateway, topic):
    messages = history("openai-responses", topic, 1)

    replies = [gateway.ask("openai-responses", messages, headers) for headers in ({"thread-id": topic}, {})]

    assert [reply.headers.get("x-reasoning-included") for reply in replies] == ["true", None]


@pytest.mark.parametrize(
    ("format_name", "path"), [("anthropic", "/count_tokens"), ("openai-responses", "/input_tokens")]
)
def test_a_count_is_of_the_view_and_changes_nothing(format_name, path, gateway, provider, topic):
    gateway.ask(format_name, history(format_name, topic, FITS))
    stored, messages = stored_content(gateway.state_dir), history(format_name, topic, TOO_LONG)

    gateway.ask(format_name, messages, path=path)
    assert stored_content(gateway.state_dir) == stored
    gateway.ask(format_name, messages)

    _, counted, sent = provider.seen
    assert counted.tokens < LIMIT
    assert counted.messages == sent.messages


@pytest.mark.sweep
def test_past_the_deadline_the_last_view_goes_with_the_new_messages(provider, tmp_path):
    first, second, third = (with_cache_marker(history("anthropic", "deadlines", TOO_LONG + n)) for n in (0, 2, 3))
    with Gateway(provider.url, tmp_path / "state", "--deadline", "3") as gateway:
        gateway.ask("anthropic", first)
        # The server waits to save the reply's usage. It still answers pings, so it is not replaced as frozen.
        (record,) = gateway.state_dir.rglob("record.sqlite3")
        with closing(sqlite3.connect(record, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            reply = gateway.ask("anthropic", second)
        gateway.ask("anthropic", third)

    planned, fallback, recovered = provider.seen
    assert reply.status_code == 200
    assert fallback.messages == [*planned.messages[:-1], *second[-5:]]
    assert fallback.body.count(b"cache_control") == 1
    assert recovered.messages == [*fallback.messages[:-1], *third[-3:]]
    assert "No view came in 3 seconds" in gateway.output
    assert "3 requests, 1 plan, 1 failure;" in gateway.output


def test_a_message_that_turnfold_cannot_read_goes_after_the_last_view(gateway, provider, topic):
    messages, unknown = history("openai-chat", topic, TOO_LONG), {"role": "narrator", "content": "Later."}

    gateway.ask("openai-chat", messages)
    gateway.ask("openai-chat", [*messages, unknown])

    assert provider.seen[1].messages == [*provider.seen[0].messages, unknown]


@pytest.mark.parametrize("change", ["rewound", "edited early", "edited late"])
def test_after_a_failure_no_view_is_sent_that_the_history_does_not_continue(change, gateway, provider, topic):
    messages, headers = history("openai-chat", topic, TOO_LONG + 3), {"thread-id": topic}
    for end in (-6, None):
        gateway.ask("openai-chat", messages[:end], headers)
    changed = [*(messages[:-4] if change == "rewound" else messages), {"role": "narrator", "content": "Later."}]
    if change != "rewound":
        index = 2 if change == "edited early" else -4
        changed[index] = changed[index] | {"content": "Something else."}

    gateway.ask("openai-chat", changed, headers)

    assert provider.seen[-1].messages == changed


@pytest.mark.sweep
def test_a_server_that_dies_is_started_again(gateway, provider, topic):
    gateway.ask("openai-chat", history("openai-chat", topic, TOO_LONG))
    output = gateway.output

    gateway.server.kill()
    gateway.ask("openai-chat", history("openai-chat", topic, TOO_LONG + 1))

    assert begins_with(provider.seen[1], provider.seen[0])
    assert gateway.output == output
