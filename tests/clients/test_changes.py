"""Only what changed is sent, and the view is right whatever the host did to its messages."""

import json
import random

import pytest
from openai.types.chat import ChatCompletionMessage

import samples
from tests.clients.histories import building, step
from turnfold import TurnfoldError
from turnfold.values import frozen


def sent(traffic):
    params = traffic[-1].params
    return params.get("base", {}).get("keep", 0), len(params["messages"])


def copied(value):
    return json.loads(json.dumps(value))


@pytest.mark.parametrize("append_only", [False, True])
def test_only_the_new_step_is_sent(session, traffic, append_only):
    history = building(20)
    session.process(history)
    history += step(20)
    session.process(history, append_only=append_only)
    assert sent(traffic) == (41, 2)


def test_a_copy_is_no_change_and_its_objects_come_back(session, traffic):
    history = building(20)
    session.process(history)
    history = copied(history)
    view = session.process(history)
    assert sent(traffic) == (41, 0)
    assert None in view.origins
    assert all(at is None or message is history[at] for message, at in zip(view.messages, view.origins, strict=True))


def test_a_change_in_place_is_sent(session, traffic):
    history = building(3)
    session.process(history)
    history[3]["tool_calls"][0]["function"]["name"] = "shell"
    session.process(history)
    assert sent(traffic) == (3, 4)


@pytest.mark.parametrize(("before", "after"), [(1, True), (False, 0), (0.0, False), ([], {}), (None, False), ("1", 1)])
def test_values_that_look_alike_differ(before, after):
    assert frozen({"a": [before]}) == {"a": [before]}
    assert frozen({"a": [before]}) != {"a": [after]}


def test_what_the_host_does_to_a_view_does_not_last(session):
    history = building(20)
    view = session.process(history)
    expected = copied(view.messages)
    view.messages[view.origins.index(None)]["content"] = "scribbled"
    view.messages.clear()
    view.origins.clear()
    assert session.process(history).messages == expected


def test_append_only_reads_no_earlier_message(session):
    class Unreadable(dict):
        def __eq__(self, _):
            raise AssertionError("an earlier message was compared")

        __ne__ = __eq__

    history = building(3)
    session.process(history)
    assert session.process([*map(Unreadable, history[:-1]), history[-1], *step(3)], append_only=True).fits


@pytest.mark.parametrize("replaced", [building(1), [*building(1), *step(7), *step(8), *step(9)]])
def test_append_only_notices_a_history_that_was_cut_or_replaced(session, traffic, replaced):
    session.process(building(3))
    assert session.process(replaced, append_only=True).messages == replaced
    assert sent(traffic) == (3, len(replaced) - 3)


def test_failed_calls_previews_and_side_requests_leave_the_base(session, traffic):
    history = building(3)
    session.process(history)
    with pytest.raises(TurnfoldError, match="contextLimit"):
        session.process([*history, *step(7)], context_limit=0)
    session.plan([*history, *step(8)])
    session.process([{"role": "user", "content": "Name this chat"}], ephemeral=True)
    session.process([*history, *step(3)], append_only=True)
    assert sent(traffic) == (7, 2)
    assert traffic[-1].params["messages"] == step(3)


def test_a_base_that_the_server_has_lost_is_sent_whole(session, traffic):
    session.process(building(3))
    traffic[-1].connection.request("session/delete", {"sessionKey": session.key})
    assert session.process(building(4)).messages == building(4)
    assert [len(each.params["messages"]) for each in traffic[-2:]] == [2, 9]


def test_an_sdk_reply_is_sent_as_json_and_comes_back_itself(session, traffic):
    reply = ChatCompletionMessage(role="assistant", content="Done")
    history = [*building(0), reply, {"role": "user", "content": "Thanks"}]
    assert session.process(history).messages[1] is reply
    assert traffic[-1].params["messages"][1] == {"role": "assistant", "content": "Done"}
    session.process(history)
    assert sent(traffic) == (3, 0)
    reply.content = "Not yet"
    session.process(history)
    assert sent(traffic) == (1, 2)


def test_half_an_emoji_is_mended(session):
    view = session.process([{"role": "user", "content": "cut \ud83d", "seen": True}])
    assert view.messages == [{"role": "user", "content": "cut \ufffd", "seen": True}]


@pytest.mark.parametrize("history", ["Hello", iter([]), [{"role": "user", "content": object()}]])
def test_what_is_no_history_is_refused(session, history):
    with pytest.raises(TypeError, match=r"must be a list|cannot be sent"):
        session.process(history)


@pytest.mark.parametrize("format", samples.FORMAT_NAMES)
def test_views_equal_those_of_whole_histories(client, format):
    """One session has the host's copies, edits and rewinds. A new one for each call sends everything."""
    chance = random.Random(format)
    requests = list(samples.requests(format, samples.story(seed=3, steps=30)))
    settings = {"format": format, "context_limit": 12_000}
    kept, history, outcomes = client.session(format, **settings), [], set()
    for number in range(len(requests)):
        wanted = requests[chance.randrange(number + 1) if chance.random() < 0.15 else number]
        history[:] = copied(wanted) if chance.random() < 0.3 else [*history[: len(wanted)], *wanted[len(history) :]]
        if chance.random() < 0.3:
            chance.choice(history)["hostNote"] = number
        view = kept.process(history)
        whole = client.session(format, **settings).process(history)
        assert (view.messages, view.origins) == (whole.messages, whole.origins)
        outcomes.add(view.outcome)
    assert outcomes >= {"planned", "replayed"}
