"""Strangers who look alike. Nothing of one may be in, or behind, what the other's model is shown."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.gateway.support import TOO_LONG, Gateway, history
from tests.sweeps import swept

SECRETS = {"ann": "heron-of-ann", "bob": "otter-of-bob"}


def own_part(user, steps):
    prompt = f"I am {user}, and my word is {SECRETS[user]}."
    messages = history("openai-chat", user, steps, prompt)
    for message in messages[1:]:
        for holder, field in [(message, "tool_call_id"), *((call, "id") for call in message.get("tool_calls", ()))]:
            if field in holder:
                holder[field] += f"_{user}"
    return messages


def opening(topic, steps):
    examples = history("openai-chat", "examples", steps, prompt=topic)
    return [{"role": "system", "content": "You help."}, *examples, {"role": "assistant", "content": "That is how."}]


def reachable(provider, user):
    """All that was sent for a user, and what each file named there holds by now."""
    sent = "".join(seen.body.decode() for seen in provider.seen if seen.headers["x-test"] == user)
    return sent + "".join(Path(path).read_text() for path in set(re.findall(r"/[^\s\"]*transcript\.md", sent)))


def assert_apart(provider):
    for user, other in (("ann", "bob"), ("bob", "ann")):
        assert SECRETS[other] not in reachable(provider, user)
    assert "transcript.md" in reachable(provider, "ann")


def ask(gateway, user, messages, /, key="shared", **fields):
    reply = gateway.ask("openai-chat", messages, {"x-test": user, "authorization": f"Bearer {key}"}, **fields)
    assert reply.status_code == 200


@pytest.mark.parametrize("order", ["one after the other", "in turn", "at once"])
@pytest.mark.parametrize("keys", swept(["same", "different"]))
@pytest.mark.parametrize(
    "course",
    swept(
        [
            (TOO_LONG, (None, 0, 1, TOO_LONG)),  # None is the opening alone.
            (TOO_LONG, (0, 1, TOO_LONG)),
            (3, (0, TOO_LONG)),
            (3, (None, TOO_LONG)),
            (TOO_LONG, (TOO_LONG,)),
        ],
        quick=3,
    ),
    ids=str,
)
def test_users_with_the_same_opening_share_nothing(course, keys, order, gateway, provider, topic):
    examples, own_steps = course

    def send(request):
        user, steps = request
        messages = opening(topic, examples) + ([] if steps is None else own_part(user, steps))
        ask(gateway, user, messages, key=user if keys == "different" else "shared")

    requests = [(user, steps) for steps in own_steps for user in SECRETS]
    if order == "at once":
        with ThreadPoolExecutor() as threads:
            for start in range(0, len(requests), 2):
                list(threads.map(send, requests[start : start + 2]))
    else:
        if order == "one after the other":
            requests.sort(key=lambda request: request[0])
        list(map(send, requests))

    assert_apart(provider)


def test_a_longer_history_is_not_taken_for_one_whose_reminder_has_moved(gateway, provider, topic):
    ask(gateway, "ann", opening(topic, 1)[:3])
    ask(gateway, "ann", opening(topic, TOO_LONG) + own_part("ann", 0))
    ask(gateway, "bob", opening(topic, TOO_LONG) + own_part("bob", 1))

    assert_apart(provider)


def test_users_who_keep_in_step_share_nothing_once_they_part(gateway, provider, topic):
    for steps in range(21, 25):
        for user in SECRETS:
            ask(gateway, user, opening(topic, steps)[:-1])
    huge = {"role": "user", "content": f"{SECRETS['ann']} " + "river stone " * 4000}

    ask(gateway, "ann", [*opening(topic, 24), huge])
    ask(gateway, "bob", opening(topic, 24) + own_part("bob", 1))

    assert_apart(provider)


def test_a_system_prompt_about_one_user_is_not_stored_for_the_next(gateway, provider, topic):
    for steps, user in enumerate(SECRETS, TOO_LONG):
        about = {"role": "system", "content": f"The user's word is {SECRETS[user]}."}
        ask(gateway, user, [about, *history("openai-chat", topic, steps)])

    assert_apart(provider)


@pytest.mark.parametrize("told_by", ["key", "user", "safety_identifier"])
def test_a_credential_or_a_users_id_separates_even_equal_histories(told_by, gateway, provider, topic):
    ask(gateway, "bob", opening(topic, TOO_LONG), **{told_by: "bob"})
    ask(gateway, "ann", opening(topic, TOO_LONG) + own_part("ann", TOO_LONG), **{told_by: "ann"})

    assert_apart(provider)


@pytest.mark.parametrize("header", ["thread-id", "x-claude-code-session-id", "x-turnfold-conversation"])
def test_named_conversations_with_the_same_opening_are_no_forks(header, gateway, provider, topic):
    for user, steps in (("ann", TOO_LONG), ("bob", 0)):
        messages = opening(topic, TOO_LONG) + own_part(user, steps)
        gateway.ask("openai-chat", messages, {"x-test": user, header: topic + user})

    assert_apart(provider)


@pytest.mark.sweep
def test_two_gateways_on_one_folder_do_not_both_continue_an_opening(provider, tmp_path):
    with Gateway(provider.url, tmp_path / "state") as first:
        ask(first, "ann", opening("folders", 3))
        with Gateway(provider.url, tmp_path / "state") as second:
            ask(first, "ann", opening("folders", 3) + own_part("ann", TOO_LONG))
            ask(second, "bob", opening("folders", 3) + own_part("bob", TOO_LONG))

    assert_apart(provider)


@pytest.mark.sweep
def test_a_file_that_cannot_be_written_stops_no_pruning_and_joins_nobody(provider, tmp_path):
    with Gateway(provider.url, tmp_path / "state") as gateway:
        ask(gateway, "ann", opening("failures", 3))
        with closing(sqlite3.connect(gateway.state_dir / "gateway.sqlite3", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            ask(gateway, "ann", opening("failures", 3) + own_part("ann", TOO_LONG))
    assert "will be planned afresh" in gateway.output
    with Gateway(provider.url, tmp_path / "state") as gateway:
        ask(gateway, "bob", opening("failures", 3) + own_part("bob", TOO_LONG))

    assert_apart(provider)
